#include "run/lease_output.h"

#include "lease/print.h"
#include "run/output.h"

gboolean
lease_output_write(const char *path, const Lease *lease, const char *run_id, GError **error)
{
    if (!path)
        return TRUE;

    g_autofree char *stop = lease_stop_command(lease);
    g_autoptr(json_t) record = json_object();
    set_text(record, "provider", lease->provider->name);
    set_text(record, "leaseId", lease->box.id);
    set_text(record, "slug", lease->box.slug);
    json_object_set_new(record, "reused", json_boolean(!lease->created));
    json_object_set_new(record, "kept", json_boolean(!lease_stops_after(lease, OUTCOME_SUCCESS)));
    set_text(record, "runId", run_id);
    set_text(record, "cleanupCommand", stop);
    return output_json(path, record, error);
}
