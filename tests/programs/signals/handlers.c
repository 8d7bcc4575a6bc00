/* Callbacks of GLib's loop, and a handler behind a marshaller in the program.
 *
 * Link it with what glib-genmarshal makes of VOID:INT,INT.
 */
#include <glib-object.h>
#include <stdio.h>

#define KEEP __attribute__((noinline))

void app_marshal_VOID__INT_INT(GClosure *closure, GValue *result, guint count,
			       const GValue *values, gpointer hint,
			       gpointer data);

static GMainLoop *loop;

static KEEP void helper(const char *text)
{
	puts(text);
}

static KEEP void on_moved(GObject *object, int x, int y, gpointer data)
{
	(void)object, (void)x, (void)y, (void)data;
	helper("moved");
	helper("done");
}

static KEEP gboolean on_timeout(gpointer data)
{
	(void)data;
	helper("timeout");
	g_main_loop_quit(loop);
	return G_SOURCE_REMOVE;
}

static KEEP gboolean on_idle(gpointer object)
{
	g_signal_emit_by_name(object, "moved", 1, 2);
	g_timeout_add(1, on_timeout, NULL);
	return G_SOURCE_REMOVE;
}

int main(void)
{
	GObject *object = g_object_new(G_TYPE_OBJECT, NULL);

	g_signal_new("moved", G_TYPE_OBJECT, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
		     app_marshal_VOID__INT_INT, G_TYPE_NONE, 2, G_TYPE_INT,
		     G_TYPE_INT);
	g_signal_connect(object, "moved", G_CALLBACK(on_moved), NULL);
	g_idle_add(on_idle, object);
	loop = g_main_loop_new(NULL, FALSE);
	g_main_loop_run(loop);
	return 0;
}
