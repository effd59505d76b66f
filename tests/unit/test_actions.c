#include "actions/expression.h"
#include "actions/handover.h"
#include "actions/origin.h"
#include "actions/script.h"
#include "actions/version.h"
#include "actions/version_file.h"
#include "base/error.h"
#include "base/process.h"

static const char contexts_text[] =
    "{\"inputs\": {\"ref\": \"\", \"node-version\": \"20\", \"on\": true},"
    " \"github\": {\"ref\": \"refs/heads/main\"}, \"steps\": \"\\u0001unknown\","
    " \"data\": {\"fruits\": [{\"name\": \"apple\"}, {\"name\": \"pear\"}, {}],"
    "  \"beds\": {\"a\": {\"parts\": [1, 2]}, \"b\": {\"parts\": [3]}}}}";

static char *
join_patterns(G_GNUC_UNUSED gpointer data, const char *const *patterns,
              G_GNUC_UNUSED GError **error)
{
    return g_strjoinv("+", (char **)patterns);
}

static Scope scope = { .hash_files = join_patterns };

static void
test_values(void)
{
    static const char *const cases[][2] = {
        { "null", "" },
        { "false", "false" },
        { "711", "711" },
        { "-9.2", "-9.2" },
        { "0xff", "255" },
        { "-2.99e-2", "-0.0299" },
        { "1e21", "1E+21" },
        { "-0", "0" },
        { "'It''s open'", "It's open" },
        { "''", "" },
        { "inputs.ref || github.ref", "refs/heads/main" },
        { "inputs.on && 'a' || 'b'", "a" },
        { "0 && 'a'", "0" },
        { "true || false && false", "true" },
        { "(true || false) && false", "false" },
        { "!1 == 0", "true" },
        { "!!'false'", "true" },
        { "1 < 2 == true", "true" },
        { "INPUTS.Node-Version", "20" },
        { "inputs['node-version'] >= 18", "true" },
        { "inputs.missing.deeper", "" },
        { "data.fruits[1].name", "pear" },
        { "data.fruits[-1]", "" },
        { "'ABC' == 'abc'", "true" },
        { "'a' < 'B'", "true" },
        { "'10' < '9'", "true" },
        { "'10' < 9", "false" },
        { "null == 0", "true" },
        { "'' == false", "true" },
        { "inputs.on == 'true'", "false" },
        { "'x' < 1 || 'x' >= 1", "false" },
        { "'x' != 1", "true" },
        { "data == data", "true" },
        { "fromJSON('[]') == fromJSON('[]')", "false" },
        { "contains('Hello world', 'LLO')", "true" },
        { "contains(data.fruits.*.name, 'Pear')", "true" },
        { "contains(data.fruits.*.name, 'pea')", "false" },
        { "startsWith('Hello', 'he') && endswith('Hello', 'LO')", "true" },
        { "format('{{Hello {0} {1}!}}', 'Mona', 2)", "{Hello Mona 2!}" },
        { "join(data.fruits.*.name, ', ')", "apple, pear" },
        { "join(data.beds.*.parts[*])", "1,2,3" },
        { "join('one')", "one" },
        { "toJSON(data.beds.b.parts)", "[\n  3\n]" },
        { "toJSON(1)", "1" },
        { "fromJSON('{\"a\": [true]}').a[0]", "true" },
        { "hashFiles('a', '!b')", "a+!b" },
        { "case(false, 1, 2 > 1, 2, 3)", "2" },
        { "case(false, 1, 3)", "3" },
        { "false && fromJSON('not evaluated')", "false" },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) value = expression_evaluate(&scope, cases[i][0], &error);
        g_autofree char *text = value_as_text(value);

        g_test_message("%s", cases[i][0]);
        g_assert_no_error(error);
        g_assert_cmpstr(text, ==, cases[i][1]);
    }
}

static void
test_mistakes(void)
{
    g_autofree char *brackets = g_strnfill(5000, '(');
    g_autofree char *negations = g_strnfill(5000, '!');
    const char *const cases[] = {
        "",
        "\"a\"",
        "'open",
        "1 +",
        "1 = 1",
        "a",
        "matrix.os",
        "inputs.",
        "inputs[1",
        "(1",
        "1 2",
        "1.2.3",
        "nothing()",
        "contains(1)",
        "success(1)",
        "format('{1}', 0)",
        "format('}')",
        "format('{')",
        "fromJSON('')",
        "case(1, 2, 3, 4)",
        "false && matrix.os",
        "true || (",
        brackets,
        negations,
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        g_test_message("%.40s", cases[i]);
        g_assert_null(expression_evaluate(&scope, cases[i], &error));
        g_assert_error(error, CRABBOX_ERROR, ERROR_USAGE);
    }
}

static void
test_any_text_gives_a_value_or_an_error(void)
{
    static const char *const pieces[] = { "(",       ")",     "[",       "]",    ".",      "*",
                                          "!",       "&&",    "||",      "==",   "<",      ",",
                                          "'",       "'{0}'", "1",       "data", "fruits", "steps",
                                          "format(", "join(", "toJSON(", " ",    "}}",     "${{" };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 30000; round++) {
        g_autoptr(GString) text = g_string_new("${{");
        g_autoptr(GError) error = NULL;

        for (int left = g_rand_int_range(random, 1, 8); left > 0; left--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *filled =
            expression_expand(&scope, g_string_append(text, "}}")->str, NULL, NULL, &error);
        g_assert_true(!filled != !error);
    }
}

static void
test_expansion(void)
{
    g_autofree char *text =
        expression_expand(&scope, "a${{ '}}' }}b${{ '${{ 1 }}' }}", NULL, NULL, NULL);
    g_autofree char *guess =
        expression_expand(&scope, "${{ fromJSON(steps.a.outputs.b) }}${{ 1 }}", NULL, NULL, NULL);
    g_autofree char *sure = expression_expand(&scope, "${{ false && steps.a }}", NULL, NULL, NULL);

    g_assert_cmpstr(text, ==, "a}}b${{ 1 }}");
    g_assert_cmpstr(guess, ==, EXPRESSION_UNKNOWN);
    g_assert_cmpstr(sure, ==, "false");
}

static void
test_conditions(void)
{
    static const struct {
        const char *text;
        gboolean holds[2]; /* after success, and after a failure */
    } cases[] = {
        { NULL, { TRUE, FALSE } },
        { "true", { TRUE, FALSE } },
        { "${{ false }}\n", { FALSE, FALSE } },
        { "always()", { TRUE, TRUE } },
        { "${{ !cancelled() }}", { TRUE, TRUE } },
        { "failure() && inputs.on", { FALSE, TRUE } },
        { "true || failure()", { TRUE, TRUE } },
        { "${{ false }} && ${{ false }}", { TRUE, FALSE } },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases) * 2; i++) {
        Scope own = { scope.contexts, .failed = i % 2 };
        gboolean holds;

        g_assert_true(expression_condition(&own, cases[i / 2].text, &holds, NULL));
        g_assert_cmpint(holds, ==, cases[i / 2].holds[i % 2]);
    }
}

static void
test_text_stays_text(void)
{
    static const char value[] = "a'b\"c $(echo ran) `echo ran`;*\\\n$HOME";
    static const char *const scripts[] = {
        "printf '%s\\n' ${{ v }}",   "printf '%s\\n' \"${{ v }}\"",
        "printf '%s\\n' '${{ v }}'", "# it's ${{ v }}\nprintf '%s\\n' \"$(printf %s '${{ v }}')\"",
        "cat <<END\n${{ v }}\nEND",  ": <<'END'\nit's\nEND\nprintf '%s\\n' ${{ v }}",
    };
    g_autoptr(Yaml) document = yaml_parse("test", "a: b", 4, NULL);
    g_autoptr(GHashTable) actions = g_hash_table_new(NULL, NULL);
    g_autoptr(json_t) contexts = json_pack("{ss}", "v", value);
    g_autofree char *expected = g_strconcat(value, "\n", NULL);
    Workflow workflow = { .document = document, .foreign = "", .actions = actions };
    Scope own = { contexts };

    for (gsize i = 0; i < G_N_ELEMENTS(scripts); i++) {
        g_autoptr(json_t) env = json_object();
        g_autofree char *script = script_expand(&own, &workflow, scripts[i], TRUE, env, NULL);
        g_autofree char *first =
            g_strconcat("CRABBOX_TEXT_1=", value_get_text(env, "CRABBOX_TEXT_1"), NULL);
        g_autofree char *second =
            g_strconcat("CRABBOX_TEXT_2=", value_get_text(env, "CRABBOX_TEXT_2"), NULL);
        g_auto(Capture) capture = { 0 };

        g_assert_true(process_run(
            &(Spawn){ .argv = ARGV("env", first, second, "sh", "-c", script) }, &capture, NULL));
        g_assert_cmpstr(capture.out->str, ==, expected);
    }
    g_assert_null(
        script_expand(&own, &workflow, "cat <<'END'\n${{ v }}\nEND", TRUE, contexts, NULL));
    g_assert_null(script_expand(&own, &workflow, "print('${{ v }}')", FALSE, contexts, NULL));
}

static void
test_ranges(void)
{
    static const char *const cases[][3] = {
        /* a range, a version in it, and one outside */
        { "20", "20.11.1", "200.0.0" },        { "v3.1", "3.1.9", "3.10.0" },
        { "3.x", "3.12.1", "4.0.0" },          { "1.22.0", "1.22", "1.22.1" },
        { "^1.2.3", "1.9.0", "1.2.2" },        { "^0.5.1", "0.5.9", "0.6.0" },
        { "~1.2", "1.2.7", "1.3.0" },          { ">=18 <21", "20.9.9", "21.0.0" },
        { "> 18", "19.0.0", "18.5.0" },        { "<=18", "18.5.0", "19.0.0" },
        { "18 - 20", "20.5.0", "17.9.0" },     { "18 || 22", "22.1.0", "20.0.0" },
        { ">=3.9,<3.13", "3.12.4", "3.13.0" }, { "~=3.11", "3.12.0", "4.0.0" },
        { "==3.12.*", "3.12.4", "3.11.0" },    { ">=3, !=3.10", "3.11.0", "3.10.2" },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i][0]);
        g_assert_true(version_matches(cases[i][1], cases[i][0]));
        g_assert_false(version_matches(cases[i][2], cases[i][0]));
    }
    for (const char *const *range =
             ARGV("pypy3.10", "3.13t", "20-nightly", "=>1", "1.2.3.4", "../1");
         *range; range++)
        g_assert_false(version_is_range(*range));
    g_assert_null(version_find("go1.23rc1"));
}

static void
test_version_files(void)
{
    static const char *const cases[][4] = {
        { "node", ".nvmrc", "\xef\xbb\xbf# ours\r\n\r\nv20.1 # why\r\n", "v20.1" },
        { "node", "web/.tool-versions", "python 3\nnodejs 22.1.0\n", "22.1.0" },
        { "node", "package.json", "{\"engines\": {\"node\": \">=18\"}}", ">=18" },
        { "pnpm", "package.json", "{\"packageManager\": \"pnpm@9.1.0+sha512.ab\"}", "9.1.0" },
        { "go", "go.mod", "module m\r\n\r\ngo 1.22\r\n", "1.22" },
        { "go", "go.mod", "go 1.22\ntoolchain go1.23.4\n", "1.23.4" },
        { "python", "pyproject.toml", "[project]\nrequires-python = '>=3.9'\n", ">=3.9" },
        { "uv", "pyproject.toml", "[project]\n", NULL },
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *range = version_file_read(cases[i][0], cases[i][1], cases[i][2]);
        g_assert_cmpstr(range, ==, cases[i][3]);
    }
}

static void
test_hand_over_files(void)
{
    g_autoptr(json_t) values = json_object();

    g_assert_true(handover_parse("f", "A=1<<2\n\nB<<E=\nx=y\n\nE=\nC=\n", values, NULL));
    g_assert_cmpstr(value_get_text(values, "A"), ==, "1<<2");
    g_assert_cmpstr(value_get_text(values, "B"), ==, "x=y\n");
    g_assert_cmpstr(value_get_text(values, "C"), ==, "");
    for (const char *const *text = ARGV("word\n", "=1\n", "A<<E\nx\n", "A<<\n\n"); *text; text++)
        g_assert_false(handover_parse("f", *text, values, NULL));
}

static void
test_origins(void)
{
    for (const char *const *url =
             ARGV("o/r.js", "git@github.com:o/r.js.git", "https://u:p@github.com/o/r.js/",
                  "ssh://git@host:22/o/r.js.git");
         *url; url++) {
        g_autofree char *repository = origin_parse(*url);
        g_assert_cmpstr(repository, ==, "o/r.js");
    }
    for (const char *const *url =
             ARGV("/srv/r.git", "../r", "o/..", "-o/r", "o/r?x", "o/r/s", "o/r\n");
         *url; url++)
        g_assert_null(origin_parse(*url));
}

int
main(int argc, char **argv)
{
    g_autoptr(json_t) contexts = json_loads(contexts_text, 0, NULL);

    scope.contexts = contexts;
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/actions/values", test_values);
    g_test_add_func("/actions/mistakes", test_mistakes);
    g_test_add_func("/actions/any-text", test_any_text_gives_a_value_or_an_error);
    g_test_add_func("/actions/expansion", test_expansion);
    g_test_add_func("/actions/conditions", test_conditions);
    g_test_add_func("/actions/text-stays-text", test_text_stays_text);
    g_test_add_func("/actions/ranges", test_ranges);
    g_test_add_func("/actions/version-files", test_version_files);
    g_test_add_func("/actions/hand-over-files", test_hand_over_files);
    g_test_add_func("/actions/origins", test_origins);
    return g_test_run();
}
