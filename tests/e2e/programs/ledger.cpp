/* A C++ target whose frames need demangling: a namespace, a template and an operator. */
namespace shop
{
template <typename Amount> struct Ledger {
	Amount *total;

	__attribute__((noinline)) void operator+=(Amount amount)
	{
		*total = amount; /* @ledger-add */
	}
};

__attribute__((noinline)) void settle(Ledger<long> &ledger, int amount)
{
	ledger += amount; /* @ledger-settle */
}
} // namespace shop

int main(int argc, char **)
{
	long *volatile bad_pointer = reinterpret_cast<long *>(0x10);
	shop::Ledger<long> ledger = { bad_pointer };

	shop::settle(ledger, argc);
	return 0;
}
