// Spends its time in a C++ template and in functions with the symbols that Rust's two manglings give.
#include <vector>

#include "work.h"

namespace shapes
{
template <typename T> struct Grid {
    FUNCTION void fill(const std::vector<T> &, int) const
    {
        SPIN(1000000)
    }
};
} // namespace shapes

FUNCTION void rust_legacy() __asm__("_ZN6parser5lexer10next_token17h0123456789abcdefE");
FUNCTION void rust_v0() __asm__("_RNvNtCs1234_7mycrate3foo3bar");

void rust_legacy()
{
    SPIN(1000000)
}

void rust_v0()
{
    SPIN(1000000)
}

int main()
{
    FOR_CPU_SECONDS(0.3)
    {
        shapes::Grid<double>().fill({}, 0);
        rust_legacy();
        rust_v0();
    }
    return 0;
}
