// The slots are defined here, so that the compiler may inline them into moc's
// code.
#pragma once
#include <QWidget>
#include <cstdio>

class Window : public QWidget
{
	Q_OBJECT

      public slots:
	void save()
	{
		std::puts("saved");
	}

	void open()
	{
		std::puts("opened");
	}

	void tick()
	{
		std::puts("tick");
	}
};
