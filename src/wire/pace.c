#include "wire/pace.h"

enum {
    SKIPS_AFTER_INCOMPRESSIBLE = 7,
    /* Several times what the buffers on the way hold, so that its time tells of the network. */
    STRETCH = 8 * 1024 * 1024,
    MAX_REST = 64,
};

static void
end_stretch(Pace *pace, gint64 now)
{
    gint64 elapsed = now - pace->start;

    if (pace->plain && elapsed > pace->spent + pace->spent / 2) {
        pace->plain = FALSE;
        pace->rest = pace->backoff;
        pace->backoff = CLAMP(2 * pace->backoff, 1, MAX_REST);
    } else if (pace->plain) {
        pace->backoff /= 2;
    } else if (pace->rest > 0) {
        pace->rest--;
    } else {
        /* If compressing took much of the time, the network was waiting for it. */
        pace->plain = pace->spent > elapsed / 3;
    }
    pace->start = now;
    pace->bytes = 0;
    if (!pace->plain)
        pace->spent = 0;
}

gboolean
pace_wants_compression(Pace *pace, gsize size, gint64 now)
{
    pace->start = pace->start ?: now;
    if (pace->bytes >= STRETCH)
        end_stretch(pace, now);
    pace->bytes += size;
    if (pace->skips == 0)
        return !pace->plain;
    pace->skips--;
    return FALSE;
}

void
pace_record(Pace *pace, gint64 spent, gboolean gained)
{
    pace->spent += spent;
    pace->skips = gained ? 0 : SKIPS_AFTER_INCOMPRESSIBLE;
}
