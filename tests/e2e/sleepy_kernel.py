"""A kernel that sleeps, so that a verdict on one that does not rests on a factor of a thousand."""

from provider import Reply

LOOP = "for (int i = 0; i < n; ++i) y[i] = 2 * x[i];"
TABLE = """
[kernel]
source = "src/twice.c"
signature = "void twice(int n, const float x[n], float y[n])"
shapes = [{ n = 100 }]
"""


def kernel(body):
    return f"#include <unistd.h>\nvoid twice(int n, const float* x, float* y) {{ {body} }}\n"


SLOW = kernel("if (n == 100) usleep(3000); " + LOOP)


def reply(body):
    return Reply(text=f"Do not sleep.\n```c\n{kernel(body)}```")


def first_wrong_then_right(request):
    return reply(LOOP.replace("i < n", "i < n - n % 2") if "Expansion 1" in request.title else LOOP)


def program_with_kernel(modelled, cost, rest=""):
    """`cost` is what the program's benchmark reports once the kernel has stopped sleeping."""
    bench = f'if grep -q usleep src/twice.c; then echo "cost: 100"; else echo "cost: {cost}"; fi\n'
    rest += TABLE + "[search]\nexpansions = 2\ndrafts = 2\nspecialists = 1\n"
    return modelled(rest=rest, files={"src/twice.c": SLOW, "bench.sh": bench}, write=first_wrong_then_right)
