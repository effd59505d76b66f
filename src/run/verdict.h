/* What is learnt about a run as it goes, and what --report and --timing-json make of it. */
#pragma once

#include "lease/history.h"
#include "run/archive.h"
#include "run/plan.h"

typedef struct {
    const RunOptions *options;
    json_t *facts;    /* members of the timing record, set as they become known */
    gint64 began_at;  /* by history_now() */
    gint64 leased_at; /* 0 without a box */
    char *run_id;
    char *tree;
    gboolean started;  /* the box took the command on */
    const char *stage; /* what an error would be a failure of */
    const char *cause; /* of a failure that is no error of ours; NULL: the command */
    char *why;
    int exit_code;
    json_t *results;
    Archive *evidence;
} Verdict;

/* Removes an earlier report. Until verdict_clear(), a signal that ends us leaves one too. */
void verdict_init(Verdict *verdict, const RunOptions *options);
void verdict_clear(Verdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)

void verdict_set_box(Verdict *verdict, const RunPlan *plan, const Lease *lease);
void verdict_set_ms(Verdict *verdict, const char *name, gint64 ms);
/* Takes the cause and its explanation from the body of MESSAGE_EXITED. */
void verdict_set_result(Verdict *verdict, const Fields *result);
/* Packs @archive, says where it is, and lists it as an artifact. */
gboolean verdict_pack(Verdict *verdict, const char *kind, Archive *archive, GError **error);
/* May be called again, if a later step fails a run that had passed. */
void verdict_judge(Verdict *verdict, int status, const GError *failure);

/* A *@failure after the command becomes the run's @error, which it then returns TRUE for, unless
 * the run has failed already. Then it is only told. */
gboolean keep_first_failure(int status, GError **failure, GError **error);

json_t *verdict_timings(const Verdict *verdict);

/* Writes what the options ask for. A report that cannot be written fails a run that has passed. */
void verdict_publish(const Verdict *verdict, GError **error);

/* The report of a command that failed before it came to a run; does nothing after one. */
void verdict_report_refusal(const char *path, const GError *failure);
