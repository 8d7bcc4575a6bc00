// Clicks the button that each line of input names, while a timer runs. Each
// button is connected in another of Qt's ways.
#include "window.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPushButton>
#include <QSocketNotifier>
#include <QTimer>
#include <unistd.h>

static void click(QPushButton *button)
{
	for (auto type :
	     { QEvent::MouseButtonPress, QEvent::MouseButtonRelease })
		QApplication::postEvent(
			button,
			new QMouseEvent(type, QPointF(2, 2), Qt::LeftButton,
					Qt::LeftButton, Qt::NoModifier));
}

int main(int argc, char **argv)
{
	QApplication app(argc, argv);
	Window window;
	QPushButton save(&window), open(&window), print(&window);
	QSocketNotifier input(0, QSocketNotifier::Read);
	QTimer timer;

	std::setvbuf(stdout, nullptr, _IOLBF, 0);
	QObject::connect(&save, SIGNAL(clicked()), &window, SLOT(save()));
	QObject::connect(&open, &QPushButton::clicked, &window, &Window::open);
	QObject::connect(&print, &QPushButton::clicked,
			 [] { std::puts("printed"); });
	QObject::connect(&timer, SIGNAL(timeout()), &window, SLOT(tick()));
	QObject::connect(&input, &QSocketNotifier::activated, [&] {
		char line[2] = {};

		if (read(0, line, sizeof(line)) <= 0)
			QApplication::quit();
		else
			click(*line == 's' ? &save :
			      *line == 'o' ? &open :
					     &print);
	});
	timer.start(100);
	return QApplication::exec();
}
