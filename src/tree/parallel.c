#include "tree/parallel.h"

enum {
    MAX_THREADS = 8,
};

typedef struct {
    guint count, slice;
    SliceFunc work;
    gpointer data;
    int next;
    GError *error;
} Job;

guint
parallel_width(void)
{
    return CLAMP(g_get_num_processors(), 2, MAX_THREADS);
}

static gpointer
take_slices(gpointer data)
{
    Job *job = data;
    GError *error = NULL;

    while (!g_atomic_pointer_get(&job->error)) {
        guint from = g_atomic_int_add(&job->next, job->slice);
        if (from >= job->count)
            break;
        if (!job->work(job->data, from, MIN(from + job->slice, job->count), &error) &&
            !g_atomic_pointer_compare_and_exchange(&job->error, NULL, error))
            g_error_free(error);
    }
    return NULL;
}

gboolean
parallel_for(guint count, guint slice, SliceFunc work, gpointer data, GError **error)
{
    Job job = { .count = count, .slice = slice, .work = work, .data = data };
    guint slices = (count + slice - 1) / slice;
    guint helpers = slices > 1 ? MIN(slices, parallel_width()) - 1 : 0;
    GThread *threads[MAX_THREADS];

    for (guint i = 0; i < helpers; i++)
        threads[i] = g_thread_new("worker", take_slices, &job);
    take_slices(&job);
    for (guint i = 0; i < helpers; i++)
        g_thread_join(threads[i]);
    if (job.error)
        g_propagate_error(error, job.error);
    return !job.error;
}
