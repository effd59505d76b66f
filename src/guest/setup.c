#include "guest/setup.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fs.h"
#include "tree/path.h"

#define PASSED "passed"

static char *
record_path(const Workspace *workspace, const SetupStep *step)
{
    return g_build_filename(workspace->meta, PASSED, hash_hex(hash_text(step->source)).text, NULL);
}

gboolean
setup_has_passed(const Workspace *workspace, const SetupStep *step)
{
    g_autofree char *path = record_path(workspace, step);
    g_autofree char *inputs = NULL;

    return g_file_get_contents(path, &inputs, NULL, NULL) &&
           g_str_equal(inputs, hash_hex(step->inputs).text);
}

void
setup_record(const Workspace *workspace, const SetupStep *step, gboolean passed)
{
    g_autofree char *directory = path_join(workspace->meta, PASSED);
    g_autofree char *path = record_path(workspace, step);
    HashHex inputs = hash_hex(step->inputs);

    if (!passed)
        unlink(path);
    else if (fs_make_private_dir(directory, NULL))
        fs_write_private(path, inputs.text, strlen(inputs.text), NULL);
}

void
setup_forget(const Workspace *workspace)
{
    g_autofree char *directory = path_join(workspace->meta, PASSED);

    fs_remove_tree(AT_FDCWD, directory, NULL);
}

static void
clear_step(gpointer step)
{
    g_free(((SetupStep *)step)->source);
}

GArray *
setup_plan(Workspace *workspace, const Fields *request)
{
    g_autoptr(GPtrArray) wanted = fields_nested_list(request, "setup");
    GArray *due = g_array_new(FALSE, FALSE, sizeof(SetupStep));

    g_array_set_clear_func(due, clear_step);
    for (guint i = 0; i < wanted->len; i++) {
        g_auto(GStrv) globs = fields_list(wanted->pdata[i], "input");
        SetupStep step = { .source = g_strdup(fields_get(wanted->pdata[i], "run") ?: "") };

        for (char **glob = globs; *glob; glob++)
            step.inputs = hash_add(step.inputs, tree_digest_of(workspace->tracker->tree, *glob));
        if (setup_has_passed(workspace, &step))
            clear_step(&step);
        else
            g_array_append_val(due, step);
    }
    return due;
}
