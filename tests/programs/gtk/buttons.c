/* Three buttons side by side, each 100 pixels square, at the screen's top left
 * corner; and the noise of a real program. It says what it does on stdout. */
#include <gtk/gtk.h>

#define HANDLER __attribute__((noinline))

static GtkWidget *window;
static int ticks;

static HANDLER void on_open(void)
{
	gtk_window_set_title(GTK_WINDOW(window), "opened");
	g_print("Open\n");
}

static HANDLER void on_save(void)
{
	gtk_widget_set_name(window, "saved");
	g_print("Save\n");
}

static HANDLER void on_print(void)
{
	gtk_widget_queue_draw(window);
	g_print("Print\n");
}

/* Open and Save share it. */
static HANDLER void on_file_button(void)
{
	gtk_window_set_role(GTK_WINDOW(window), "file");
}

static HANDLER gboolean on_hover(void)
{
	g_print("hover\n");
	return FALSE;
}

static HANDLER gboolean on_press(void)
{
	g_print("press\n");
	return FALSE;
}

static HANDLER gboolean on_timer(gpointer unused)
{
	(void)unused;
	g_print("tick %d\n", ++ticks);
	return G_SOURCE_CONTINUE;
}

static HANDLER gboolean on_shown(void)
{
	g_print("ready\n");
	return FALSE;
}

static void add_button(GtkWidget *box, const char *label, GCallback handler)
{
	GtkWidget *button = gtk_button_new_with_label(label);

	gtk_widget_set_size_request(button, 100, 100);
	if (handler != on_print)
		g_signal_connect(button, "clicked", on_file_button, NULL);
	g_signal_connect(button, "clicked", handler, NULL);
	g_signal_connect(button, "enter-notify-event", G_CALLBACK(on_hover),
			 NULL);
	g_signal_connect(button, "button-press-event", G_CALLBACK(on_press),
			 NULL);
	gtk_container_add(GTK_CONTAINER(box), button);
}

int main(int argc, char **argv)
{
	GtkWidget *box;

	gtk_init(&argc, &argv);
	window = gtk_window_new(GTK_WINDOW_TOPLEVEL);
	box = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0);
	add_button(box, "Open", on_open);
	add_button(box, "Save", on_save);
	add_button(box, "Print", on_print);
	gtk_container_add(GTK_CONTAINER(window), box);
	g_signal_connect(window, "map-event", G_CALLBACK(on_shown), NULL);
	g_signal_connect(window, "key-press-event", gtk_main_quit, NULL);
	gtk_window_move(GTK_WINDOW(window), 0, 0);
	gtk_widget_show_all(window);
	g_timeout_add(50, on_timer, NULL);
	gtk_main();
	return 0;
}
