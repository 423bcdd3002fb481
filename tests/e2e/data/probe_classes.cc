// Namespaces, overloads, templates and references, for the tests of probes.
#define KEEP __attribute__((noinline))

volatile long sink;

namespace shop {
struct Cart {
	int items = -3;
	KEEP void add(int count);
	KEEP void add(const char *name, int count);
};

void Cart::add(int count)
{
	sink = count + items;
}

void Cart::add(const char *name, int count)
{
	sink = *name + count;
}

struct Shelf {
	KEEP void add(int count);
};

void Shelf::add(int count)
{
	sink = count - 1;
}

template <class T> KEEP void weigh(const T &amount)
{
	sink = amount;
}
} // namespace shop

namespace {
struct Till {
	__attribute__((always_inline)) static void ring(int price)
	{
		sink = price;
	}
};
} // namespace

int main(int argc, char **argv)
{
	shop::Cart cart;
	shop::Shelf shelf;

	cart.add(argc);
	cart.add(argv[0], 2 * argc);
	shelf.add(3 * argc);
	shop::weigh<int>(-4 * argc);
	shop::weigh<long>(-5L * argc);
	Till::ring(argc);
	return 0;
}
