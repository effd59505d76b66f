#include <stdio.h>

int
main(void)
{
    return puts(CRABBOX_VERSION) < 0;
}
