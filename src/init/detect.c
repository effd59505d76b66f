#include "init/detect.h"

#include "base/error.h"
#include "base/note.h"
#include "base/process.h"
#include "base/text.h"
#include "init/project.h"
#include "tree/path.h"

enum {
    /* The job's command is one argument of a shell, and Linux takes 128 KiB. */
    MAX_COMMAND = 120 * 1024,
};

/* A rule either has a function, or is said in full by the fields after it. Build directories are
 * below .build, which never syncs. */
typedef struct {
    const char *const *files;
    Recognise recognise;
    gboolean only_at_root;
    const char *holds;   /* a regex that the file must match */
    const char *source;  /* a glob that some file below must match */
    const char *unless;  /* a file beside it that rules it out */
    gboolean nests;      /* one below another is a project of its own */
    const char *wrapper; /* a script that stands in for @program where it exists */
    const char *program;
    const char *arguments;
    const char *tools;
} Rule;

static gboolean
recognise_cargo(const Survey *survey, Project *project, gboolean covered,
                GError **error G_GNUC_UNUSED)
{
    gboolean locked = survey_has(survey, project->directory, "Cargo.lock");

    if (covered && !locked)
        return TRUE;
    project->covers = survey_grep(survey, project->directory, "Cargo.toml", "^\\h*\\[workspace\\b");
    project->test = g_strconcat("cargo test", project->covers ? " --workspace" : "",
                                locked ? " --locked" : "", NULL);
    project->tools = "cargo";
    return TRUE;
}

static const Rule rules[] = {
    { ARGV("go.mod"), .source = "*.go", .nests = TRUE, .program = "go", .arguments = "test ./...",
      .tools = "go" },
    { ARGV("package.json"), recognise_node },
    { ARGV("Cargo.toml"), recognise_cargo },
    { ARGV("pyproject.toml", "setup.py", "pytest.ini", "tox.ini", "requirements.txt",
           "requirements-dev.txt"),
      recognise_python },
    { ARGV("meson.build"), .holds = "^\\h*project\\h*\\(", .program = "meson",
      .arguments = "setup .build/meson && meson test -C .build/meson --print-errorlogs",
      .tools = "meson ninja" },
    { ARGV("CMakeLists.txt"), .holds = "(?i)^\\h*project\\h*\\(", .unless = "meson.build",
      .program = "cmake",
      .arguments = "-S . -B .build/cmake && "
                   "cmake --build .build/cmake --parallel \"$(getconf _NPROCESSORS_ONLN)\" && "
                   "ctest --test-dir .build/cmake --output-on-failure",
      .tools = "cmake" },
    { ARGV("pom.xml"), .wrapper = "./mvnw", .program = "mvn", .arguments = "--batch-mode test",
      .tools = "java mvn" },
    { ARGV("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"),
      .unless = "pom.xml", .wrapper = "./gradlew", .program = "gradle",
      .arguments = "--no-daemon test", .tools = "java gradle" },
    { ARGV("GNUmakefile", "makefile", "Makefile"), .only_at_root = TRUE,
      .holds = "^(?:[^\\s:=#]+\\h+)*test(?:\\h+[^\\s:=#]+)*\\h*:(?!:*=)", .program = "make",
      .arguments = "test", .tools = "make" },
    /* A recipe whose parameters may all be left out. */
    { ARGV("justfile", "Justfile", ".justfile"), .only_at_root = TRUE,
      .holds = "^@?test(?:\\h+(?:\\*\\$?[\\w-]+|[+*$]*[\\w-]+\\h*=.*?))*\\h*:(?!=)",
      .program = "just", .arguments = "test", .tools = "just" },
};

static void
recognise_plain(const Survey *survey, const Rule *rule, Project *project)
{
    const char *directory = project->directory;
    const char *file = survey_find(survey, directory, rule->files);
    g_autoptr(GPtrArray) sources =
        rule->source ? survey_below(survey, directory, rule->source) : NULL;

    if ((sources && sources->len == 0) ||
        (rule->holds && !survey_grep(survey, directory, file, rule->holds)))
        return;
    project->covers = !rule->nests;
    if (rule->unless && survey_has(survey, directory, rule->unless))
        return;

    const char *script = rule->wrapper ? path_name(rule->wrapper) : NULL;
    gboolean wrapped = script && survey_has(survey, directory, script);
    /* A checkout that was made on Windows has no executable bits. */
    const char *shell = wrapped && !survey_is_executable(survey, directory, script) ? "bash " : "";
    project->test =
        g_strconcat(shell, wrapped ? rule->wrapper : rule->program, " ", rule->arguments, NULL);
    project->tools = wrapped ? "java" : rule->tools;
}

static void
project_clear(Project *project)
{
    g_free(project->directory);
    g_free(project->test);
    g_free(project->install);
    g_ptr_array_unref(project->inputs);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Project, project_clear)

/* Whether one line of YAML can hold @text as it is. */
static gboolean
fits_a_line(const char *text)
{
    return g_utf8_validate(text, -1, NULL) &&
           !g_regex_match_simple("[\\p{Cc}\\p{Zl}\\p{Zp}\\x{feff}\\x{fffe}\\x{ffff}]", text, 0, 0);
}

static char *
in_directory(const char *directory, const char *command)
{
    g_autofree char *path = g_strconcat(*directory == '-' ? "./" : "", directory, NULL);
    g_autofree char *word = text_shell_word(path);

    return *directory ? g_strdup_printf("cd %s && %s", word, command) : g_strdup(command);
}

static char *
glob_in(const char *directory, const char *glob)
{
    g_autoptr(GString) literal = g_string_new("");

    for (const char *c = directory; *c; c++)
        g_string_append_printf(literal, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    return path_join(literal->str, glob);
}

static void
add_words(GPtrArray *list, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);

    for (char **word = words; *word; word++) {
        if (!g_ptr_array_find_with_equal_func(list, *word, g_str_equal, NULL))
            g_ptr_array_add(list, g_strdup(*word));
    }
}

static void
add_install(Detection *detection, const Project *project)
{
    Install *install = g_new0(Install, 1);

    install->run = in_directory(project->directory, project->install);
    install->inputs = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < project->inputs->len; i++)
        g_ptr_array_add(install->inputs, glob_in(project->directory, project->inputs->pdata[i]));
    g_ptr_array_add(detection->installs, install);
}

static void
add_project(Detection *detection, const Project *project)
{
    GString *command = detection->command;
    g_autofree char *test = in_directory(project->directory, project->test);

    /* The last line stays out of a subshell, so that `job run detected -- WORDS` can add to it. */
    if (command->len > 0) {
        const char *newline = strrchr(command->str, '\n');
        gssize line = newline ? newline + 1 - command->str : 0;
        if (g_str_has_prefix(command->str + line, "cd "))
            g_string_append_c(g_string_insert_c(command, line, '('), ')');
        g_string_append(command, " &&\n");
    }
    g_string_append(command, test);
    add_words(detection->tools, project->tools);
    if (project->leftover)
        add_words(detection->excludes, project->leftover);
    if (project->install)
        add_install(detection, project);
}

static gboolean
apply_rule(Detection *detection, const Survey *survey, const Rule *rule, GError **error)
{
    g_autoptr(GPtrArray) directories = survey_directories(survey, rule->files);
    g_autoptr(GHashTable) covering = path_set_new();

    for (guint i = 0; i < directories->len; i++) {
        const char *directory = directories->pdata[i];
        gboolean covered = path_is_within_any(directory, covering);
        g_auto(Project) project = { .directory = g_strdup(directory),
                                    .inputs = g_ptr_array_new_with_free_func(g_free) };

        if (rule->recognise && !rule->recognise(survey, &project, covered, error))
            return FALSE;
        if (!rule->recognise && !covered && !(rule->only_at_root && *directory))
            recognise_plain(survey, rule, &project);
        if (project.covers)
            path_set_add(covering, directory);
        if (project.test && fits_a_line(directory)) {
            add_project(detection, &project);
        } else if (project.test) {
            g_autofree char *shown = g_strescape(directory, NULL);
            note("left out the project in \"%s\": its name is not printable text", shown);
        }
        if (detection->command->len > MAX_COMMAND)
            return fail(error, ERROR_USAGE,
                        "this checkout has too many projects for one job; run `crabbox init` "
                        "without --detect, and write the jobs that you need");
    }
    return TRUE;
}

static void
install_free(gpointer data)
{
    Install *install = data;

    g_free(install->run);
    g_ptr_array_unref(install->inputs);
    g_free(install);
}

Detection *
detect(const char *root, GError **error)
{
    g_autoptr(Survey) survey = survey_new(root, error);
    g_autoptr(Detection) detection = g_new0(Detection, 1);

    *detection = (Detection){
        .command = g_string_new(""),
        .installs = g_ptr_array_new_with_free_func(install_free),
        .tools = g_ptr_array_new_with_free_func(g_free),
        .excludes = g_ptr_array_new_with_free_func(g_free),
    };
    if (!survey)
        return NULL;
    for (gsize i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (!apply_rule(detection, survey, &rules[i], error))
            return NULL;
    }
    for (guint i = detection->excludes->len; i-- > 0;) {
        if (survey_tracks_any(survey, detection->excludes->pdata[i]))
            g_ptr_array_remove_index(detection->excludes, i);
    }
    return g_steal_pointer(&detection);
}

void
detection_free(Detection *detection)
{
    g_string_free(detection->command, TRUE);
    g_ptr_array_unref(detection->installs);
    g_ptr_array_unref(detection->tools);
    g_ptr_array_unref(detection->excludes);
    g_free(detection);
}
