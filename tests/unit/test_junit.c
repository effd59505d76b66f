#include "run/junit.h"
#include "run/phases.h"

#define FAILING "<testcase name='bad'><failure message='boom'/></testcase>"

/* Feeds @text in pieces of @step bytes. */
static json_t *
read_in_steps(const char *text, gsize size, gsize step, GError **error)
{
    g_autoptr(Mask) mask = mask_new(NULL);
    g_autoptr(JunitReader) reader = junit_reader_new(mask);
    g_autofree guint8 *copy = g_memdup2(text, size);
    json_t *summary = NULL;

    for (gsize at = 0; at < size; at += step)
        junit_feed(reader, copy + at, MIN(step, size - at));
    junit_finish(reader, "report.xml", &summary, error);
    return summary;
}

static json_t *
read_report(const char *text, GError **error)
{
    return read_in_steps(text, strlen(text), 65536, error);
}

static char *
counts_of(const json_t *summary)
{
    GString *counts = g_string_new("");
    const char *names[] = { "suites", "tests", "failures", "errors", "skipped" };

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++)
        g_string_append_printf(counts, "%lld ",
                               json_integer_value(json_object_get(summary, names[i])));
    g_string_append_printf(counts, "%g", json_real_value(json_object_get(summary, "timeSeconds")));
    return g_string_free(counts, FALSE);
}

static const char *
first_message(const json_t *summary)
{
    return json_string_value(
        json_object_get(json_array_get(json_object_get(summary, "failed"), 0), "message"));
}

static void
test_counts(void)
{
    static const char *const cases[][2] = {
        { "<testsuite><testcase time='0,5'/>" FAILING "</testsuite>", "1 2 1 0 0 0.5" },
        { "<testsuite tests='9' errors='2' skipped='1' time='1,234.5'/>", "1 9 0 2 1 1234.5" },
        { "<testsuite tests='0' failures='0'>" FAILING "</testsuite>", "1 1 1 0 0 0" },
        { "<testsuite tests='-4' time='nan'/>", "1 0 0 0 0 0" },
        { "<testsuites tests='7'><testsuite tests='1' failures='1'><testsuite>" FAILING
          "</testsuite></testsuite></testsuites>",
          "2 1 1 0 0 0" },
        { "<testsuite><error>no database</error></testsuite>", "1 1 0 1 0 0" },
        { "<testsuite><testcase><flakyFailure/><system-out><error/></system-out></testcase>"
          "</testsuite>",
          "1 1 0 0 0 0" },
        { "<testsuite><testcase><skipped/><failure/></testcase></testsuite>", "1 1 1 0 0 0" },
        { "\r\n<?xml version='1.0'?><!DOCTYPE testsuites><testsuites/>", "0 0 0 0 0 0" },
        { "\xef\xbb\xbf<testsuite>\r\n" FAILING "\r\n</testsuite>", "1 1 1 0 0 0" },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) summary = read_report(cases[i][0], &error);
        g_autofree char *counts = counts_of(summary);

        g_assert_no_error(error);
        g_assert_cmpstr(counts, ==, cases[i][1]);
    }
}

static void
assert_refused(const char *text, const char *why)
{
    g_autoptr(GError) error = NULL;

    g_assert_null(read_report(text, &error));
    g_assert_nonnull(strstr(error->message, why));
}

static void
test_refusals(void)
{
    g_autoptr(GString) deep = g_string_new("<testsuite>");
    g_autofree char *filler = g_strnfill((gsize)33 * 1024 * 1024, 'x');
    g_autofree char *wide = g_strconcat("<testsuite name='", filler, "'/>", NULL);
    g_autoptr(GError) error = NULL;

    for (int i = 0; i < 100000; i++)
        g_string_append(deep, "<testsuite>");
    assert_refused(deep->str, "nested");
    assert_refused("<!DOCTYPE a [<!ENTITY a 'x'><!ENTITY b '&a;&a;'>]><testsuite>&b;</testsuite>",
                   "entities");
    assert_refused("<html/>", "<testsuite>");
    assert_refused(" \n", "empty");
    assert_refused("<testsuite>" FAILING, "cut short");
    assert_refused("<testsuite>\n</testcase>", "line 2");
    g_assert_null(read_in_steps(wide, strlen(wide), strlen(wide), &error));
    g_assert_nonnull(strstr(error->message, "32 MiB"));
}

static void
test_any_split_and_utf16(void)
{
    const char *text = "<testsuite><testcase name='a'><error><![CDATA[\n größe]]> &lt;1\n</error>"
                       "</testcase></testsuite>";
    gsize size;
    g_autofree char *wide = g_convert(text, -1, "UTF-16", "UTF-8", NULL, &size, NULL);

    for (gsize step = 1; step < 40; step++) {
        g_autoptr(json_t) summary = read_in_steps(text, strlen(text), step, NULL);
        g_autoptr(json_t) same = read_in_steps(wide, size, step, NULL);

        g_assert_cmpstr(first_message(summary), ==, "größe <1");
        g_assert_true(json_equal(summary, same));
    }
}

static void
test_long_lists_and_messages(void)
{
    g_autoptr(GString) text = g_string_new("<testsuite><testcase><failure>x");

    for (int i = 0; i < 100000; i++)
        g_string_append(text, "ö");
    g_string_append(text, "</failure></testcase>");
    for (int i = 0; i < JUNIT_MAX_LISTED + 5; i++)
        g_string_append(text, FAILING);

    g_autoptr(json_t) summary = read_report(g_string_append(text, "</testsuite>")->str, NULL);
    g_assert_cmpint(json_integer_value(json_object_get(summary, "failures")), ==, 1006);
    g_assert_cmpuint(json_array_size(json_object_get(summary, "failed")), ==, JUNIT_MAX_LISTED);
    g_assert_cmpuint(strlen(first_message(summary)), ==, 1999);
}

static void
test_damage_gives_a_summary_or_an_error(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static const char *const parts[] = {
        "<testsuite>", "</testsuite>", "<testsuites/>", "<testcase>", "</testcase>", "<testcase/>",
        "<failure>",   "</failure>",   "<error/>",      "<skipped/>", FAILING,       "\x1b[",
        "<",
    };

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(round % 8 ? "<testsuite>" : "");
        g_autoptr(GError) error = NULL;

        for (int left = g_rand_int_range(random, 0, 8); left > 0; left--)
            g_string_append(text, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
        g_autoptr(json_t) summary = read_report(g_string_append(text, "</testsuite>")->str, &error);
        g_assert_true((summary == NULL) != (error == NULL));
    }
}

static void
test_phases(void)
{
    const char *text =
        "CRABBOX_PHASE:one\r\nsee CRABBOX_PHASE:no\nCRABBOX_PHASE:\nCRABBOX_PHASE: two";
    Phases *phases = phases_new();

    for (const char *at = text; *at; at++) {
        phases_scan(phases, FALSE, (const guint8 *)at, 1);
        phases_scan(phases, TRUE, (const guint8 *)"noise", 5);
    }

    const char *first, *second;
    json_int_t ms;
    g_assert_cmpint(json_unpack(phases_finish(phases), "[{ss sI} {ss sI} !]", "name", &first, "ms",
                                &ms, "name", &second, "ms", &ms),
                    ==, 0);
    g_assert_cmpstr(first, ==, "one");
    g_assert_cmpstr(second, ==, "two");
    phases_free(phases);
}

int
main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/junit/counts", test_counts);
    g_test_add_func("/junit/refusals", test_refusals);
    g_test_add_func("/junit/any-split", test_any_split_and_utf16);
    g_test_add_func("/junit/long", test_long_lists_and_messages);
    g_test_add_func("/junit/damage", test_damage_gives_a_summary_or_an_error);
    g_test_add_func("/phases/lines", test_phases);
    return g_test_run();
}
