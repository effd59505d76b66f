/* Python projects: pytest in the workspace's own .venv, which uv or pip fills. */
#include "base/process.h"
#include "init/project.h"

#define PYPROJECT "pyproject.toml"
#define PIP ".venv/bin/python -m pip install --quiet --disable-pip-version-check"

/* What extras and groups with the tests' needs are usually called. */
static const char *const test_sets[] = { "test", "tests", "testing", "dev", NULL };

static const char *const requirements[] = {
    "requirements.txt",      "requirements-dev.txt",
    "requirements-test.txt", "requirements_dev.txt",
    "requirements_test.txt", "dev-requirements.txt",
    "test-requirements.txt", "requirements/dev.txt",
    "requirements/test.txt", NULL,
};

static gboolean
pyproject_has(const Survey *survey, const Project *project, const char *regex)
{
    return survey_grep(survey, project->directory, PYPROJECT, regex);
}

/* Appends @lead and the name of each test set that is a key of @table. */
static void
append_sets(GString *text, const Survey *survey, const Project *project, const char *table,
            const char *lead)
{
    for (const char *const *name = test_sets; *name; name++) {
        g_autofree char *regex = g_strdup_printf(
            "^\\h*\\[%s\\].*\\R(?:(?!\\h*\\[).*\\R)*?\\h*[\"']?%s[\"']?\\h*=", table, *name);
        if (pyproject_has(survey, project, regex))
            g_string_append_printf(text, "%s%s", lead, *name);
    }
}

static void
add_input(const Survey *survey, Project *project, const char *name)
{
    if (survey_has(survey, project->directory, name))
        g_ptr_array_add(project->inputs, g_strdup(name));
}

static void
describe_uv(const Survey *survey, Project *project)
{
    GString *install = g_string_new("uv sync --locked");
    gboolean has_pytest = survey_grep(survey, project->directory, "uv.lock", "^name = \"pytest\"");

    if (pyproject_has(survey, project, "^\\h*\\[tool\\.uv\\.workspace\\]"))
        g_string_append(install, " --all-packages");
    append_sets(install, survey, project, "project\\.optional-dependencies", " --extra ");
    append_sets(install, survey, project, "dependency-groups", " --group ");
    project->install = g_string_free(install, FALSE);
    project->test = g_strconcat("uv run --no-sync", has_pytest ? "" : " --with pytest",
                                " python -m pytest", NULL);
    project->tools = "uv";
    add_input(survey, project, "uv.lock");
    add_input(survey, project, ".python-version");
}

static gboolean
is_package(const Survey *survey, const Project *project)
{
    return survey_has(survey, project->directory, "setup.py") ||
           pyproject_has(survey, project,
                         "^\\h*(\\[build-system\\]|\\[project\\.optional-dependencies\\]|"
                         "dependencies\\h*=\\h*\\[\\s*+[^\\]])");
}

static void
describe_pip(const Survey *survey, Project *project)
{
    /* What the box already has, pytest above all, need not be fetched. */
    GString *install = g_string_new("python3 -m venv --clear --system-site-packages .venv &&\n");
    g_autoptr(GString) groups = g_string_new("");
    g_autoptr(GString) extras = g_string_new("");

    append_sets(groups, survey, project, "dependency-groups", " --group ");
    if (groups->len > 0)
        g_string_append(install, PIP " 'pip>=25.1' &&\n");
    g_string_append_printf(install, PIP " pytest%s", groups->str);
    for (const char *const *name = requirements; *name; name++) {
        if (survey_has(survey, project->directory, *name))
            g_string_append_printf(install, " -r %s", *name);
    }
    append_sets(extras, survey, project, "project\\.optional-dependencies", ",");
    if (extras->len > 0)
        g_string_append_printf(install, " -e '.[%s]'", extras->str + 1);
    else if (is_package(survey, project))
        g_string_append(install, " -e .");
    project->install = g_string_free(install, FALSE);
    project->test = g_strdup(".venv/bin/python -m pytest");
    project->tools = "python3";
    /* These files include each other. */
    g_ptr_array_add(project->inputs, g_strdup("*requirements*"));
}

static gboolean
has_tests(const Survey *survey, const Project *project)
{
    g_autoptr(GPtrArray) leading = survey_below(survey, project->directory, "test_*.py");
    g_autoptr(GPtrArray) trailing = survey_below(survey, project->directory, "*_test.py");

    return leading->len + trailing->len > 0;
}

/* A pyproject.toml at the top of a monorepo often holds only a linter's settings. */
static gboolean
is_project(const Survey *survey, const Project *project)
{
    return survey_find(survey, project->directory, requirements) ||
           survey_find(survey, project->directory, ARGV("setup.py", "pytest.ini", "tox.ini")) ||
           pyproject_has(survey, project,
                         "^\\h*\\[(project|build-system|tool\\.(pytest|poetry|uv))\\b");
}

gboolean
recognise_python(const Survey *survey, Project *project, gboolean covered,
                 GError **error G_GNUC_UNUSED)
{
    gboolean uses_uv = survey_has(survey, project->directory, "uv.lock");

    if ((covered && !uses_uv) || !is_project(survey, project) || !has_tests(survey, project))
        return TRUE;
    project->covers = TRUE;
    for (const char *const *name = ARGV(PYPROJECT, "setup.py", "setup.cfg"); *name; name++)
        add_input(survey, project, *name);
    if (is_package(survey, project))
        project->leftover = "*.egg-info";
    if (uses_uv)
        describe_uv(survey, project);
    else
        describe_pip(survey, project);
    return TRUE;
}
