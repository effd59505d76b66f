#include <unistd.h>

#include "guest/spool.h"
#include "wire/channel.h"

#define MIB ((guint64)1024 * 1024)

static Spool *
open_fresh(char **path)
{
    close(g_file_open_tmp(NULL, path, NULL));
    unlink(*path);
    return spool_open(*path);
}

/* Each byte is its place in the output, so that any loss or doubling shows. */
static guint64
append_counting(Spool *spool, guint64 total, gsize size)
{
    static guint8 counting[MESSAGE_BULK + 251];

    for (gsize i = counting[1] ? sizeof counting : 0; i < sizeof counting; i++)
        counting[i] = i % 251;
    spool_append(spool, STDOUT_FILENO, counting + total % 251, size);
    return total + size;
}

static guint64
read_counting(const Spool *spool)
{
    g_autoptr(GByteArray) records = g_byte_array_new();
    guint64 total = 0;

    for (guint64 offset = spool_start(spool); offset < spool_end(spool);) {
        offset = spool_read(spool, offset, g_byte_array_set_size(records, 0));
        for (Reader reader = reader_of(records); reader_more(&reader);) {
            gsize size;
            g_assert_cmpuint(take_number(&reader), ==, STDOUT_FILENO);
            const guint8 *bytes = take_blob(&reader, &size);
            g_assert_cmpuint(bytes[0], ==, total % 251);
            total += size;
            g_assert_cmpuint(bytes[size - 1], ==, (total - 1) % 251);
        }
    }
    return total;
}

static void
test_output_outlives_the_guest(void)
{
    g_autofree char *path = NULL;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    Spool *spool = open_fresh(&path);
    guint64 total = 0;

    while (total < 12 * MIB)
        total = append_counting(
            spool, total, g_rand_int_range(random, 1, g_rand_boolean(random) ? 20 : MESSAGE_BULK));
    g_assert_cmpuint(read_counting(spool), ==, total);
    g_assert_true(spool_flush(spool));
    spool_free(spool);
    spool = spool_open(path);
    g_assert_cmpuint(read_counting(spool), ==, total);
    spool_free(spool);
    unlink(path);
}

static void
test_released_output_needs_no_file(void)
{
    g_autofree char *path = NULL;
    Spool *spool = open_fresh(&path);

    for (guint64 total = 0; total < 40 * MIB; spool_release(spool, spool_end(spool)))
        total = append_counting(spool, total, MESSAGE_BULK);
    g_assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    g_assert_cmpuint(spool_end(spool) - spool_start(spool), <=, 5 * MIB);
    spool_free(spool);
}

static void
test_nothing_is_dropped_until_it_is_full(gconstpointer disk_works)
{
    g_autofree char *path = NULL;
    Spool *spool = disk_works ? open_fresh(&path) : spool_open("/nonexistent/spool");
    guint64 total = 0;

    while (!spool_is_full(spool))
        total = append_counting(spool, total, MESSAGE_BULK);
    g_assert_cmpuint(spool_start(spool), ==, 0);
    g_assert_cmpuint(total, >, disk_works ? 250 * MIB : 4 * MIB);
    for (int i = 0; i < 40; i++)
        total = append_counting(spool, total, MESSAGE_BULK);
    g_assert_cmpuint(spool_end(spool) - spool_start(spool), <=, disk_works ? 256 * MIB : 9 * MIB);
    spool_free(spool);
    if (path)
        unlink(path);
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/spool/outlives", test_output_outlives_the_guest);
    g_test_add_func("/spool/released", test_released_output_needs_no_file);
    g_test_add_data_func("/spool/full", "", test_nothing_is_dropped_until_it_is_full);
    g_test_add_data_func("/spool/full-disk", NULL, test_nothing_is_dropped_until_it_is_full);
    return g_test_run();
}
