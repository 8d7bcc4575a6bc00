/* symbols.cc - C++ names: overloads, templates, operators, and destructors
 * whose variants demangle alike. */
namespace shop
{

volatile int stock;

struct Cart {
	virtual ~Cart();
	bool operator!=(const Cart &other) const;
	int add(int count);
	int add(const char *name);

	__attribute__((always_inline)) void touch(int count)
	{
		stock += count;
	}
};

Cart::~Cart()
{
	stock = 0;
}

bool Cart::operator!=(const Cart &other) const
{
	return this != &other;
}

int Cart::add(int count)
{
	touch(count);
	return stock;
}

int Cart::add(const char *name)
{
	return *name + stock;
}

template <typename T> __attribute__((noinline)) T twice(T value)
{
	return value + value + stock;
}

template long twice<long>(long);

} // namespace shop

int main()
{
	shop::Cart *volatile cart = new shop::Cart;

	delete cart;
}
