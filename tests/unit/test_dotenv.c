#include "config/dotenv.h"

/* "LINE:NAME=[value]" for each entry, with "!" for one that cannot be read. */
static void
assert_reads_as(const char *text, const char *expected)
{
    g_autoptr(GArray) entries = dotenv_parse(text);
    g_autoptr(GString) found = g_string_new("");

    for (guint i = 0; i < entries->len; i++) {
        const DotenvEntry *entry = &g_array_index(entries, DotenvEntry, i);
        g_string_append_printf(found, "%s%d:%s", i ? " " : "", entry->line, entry->name);
        g_string_append_printf(found, entry->value ? "=[%s]" : "!", entry->value);
        g_assert_true((entry->value != NULL) != (entry->problem != NULL));
    }
    g_assert_cmpstr(found->str, ==, expected);
}

static void
test_bare(void)
{
    assert_reads_as("# c\n\nA=1\n export\tB = two words  # c\nC=\nD=a#b\nE= # c\nexport=1",
                    "3:A=[1] 4:B=[two words] 5:C=[] 6:D=[a#b] 7:E=[] 8:export=[1]");
    assert_reads_as("A=$(x) `y` $Z\\n=\nexport A\n", "1:A=[$(x) `y` $Z\\n=]");
}

static void
test_quoted(void)
{
    assert_reads_as("A='x\\n # \"y\"' # c\nB=\" \\\"\\\\\\n\\q$C\"",
                    "1:A=[x\\n # \"y\"] 2:B=[ \"\\\n\\q$C]");
    assert_reads_as("A=\"one\nB=two\"\nC=3\n", "1:A=[one\nB=two] 3:C=[3]");
}

static void
test_bad_lines_spare_the_rest(void)
{
    assert_reads_as("A=\"open\nB=\"2\"\nC: 3\nD-E=4\nF='a'b\n=\nG=7\nH='",
                    "1:A! 2:B=[2] 3:C! 4:D-E! 5:F! 7:G=[7] 8:H!");
}

static void
test_windows_files(void)
{
    assert_reads_as("\xef\xbb\xbf"
                    "A=1\r\nB=\"x\r\ny\"\r\nC=3\rD=4",
                    "1:A=[1] 2:B=[x\ny] 4:C=[3] 5:D=[4]");
}

static void
test_any_value_survives_quoting(void)
{
    static const char alphabet[] = "a \t\n\"'\\#=$`n";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) value = g_string_new("");
        g_autoptr(GString) text = g_string_new("A=\"");
        for (int i = g_rand_int_range(random, 0, 10); i > 0; i--) {
            char next = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
            g_string_append_c(value, next);
            g_string_append_printf(text, "%s%c", strchr("\"\\", next) ? "\\" : "", next);
        }

        g_autofree char *expected = g_strdup_printf("1:A=[%s]", value->str);
        assert_reads_as(g_string_append_c(text, '"')->str, expected);
    }
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dotenv/bare", test_bare);
    g_test_add_func("/dotenv/quoted", test_quoted);
    g_test_add_func("/dotenv/bad-lines", test_bad_lines_spare_the_rest);
    g_test_add_func("/dotenv/windows-files", test_windows_files);
    g_test_add_func("/dotenv/any-value", test_any_value_survives_quoting);
    return g_test_run();
}
