#include "tree/offer.h"

#include "base/error.h"
#include "tree/path.h"

enum {
    MAX_OFFERS = 1000 * 1000,
};

GPtrArray *
offers_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void
offers_add(GPtrArray *offers, const char *path, Origin origin, Version base, Version version)
{
    gsize size = strlen(path) + 1;
    Offer *offer = g_malloc(sizeof *offer + size);

    *offer = (Offer){ origin, base, version };
    memcpy(offer->path, path, size);
    g_ptr_array_add(offers, offer);
}

gboolean
offers_send(Channel *channel, const GPtrArray *offers, GError **error)
{
    g_autoptr(GByteArray) records = g_byte_array_new();

    for (guint i = 0; i < offers->len; i++) {
        const Offer *offer = offers->pdata[i];
        put_text(records, offer->path);
        put_number(records, offer->origin);
        put_version(records, offer->base);
        put_version(records, offer->version);
        if (!channel_flush(channel, MESSAGE_DATA, records, MESSAGE_BULK, error))
            return FALSE;
    }
    return channel_flush(channel, MESSAGE_DATA, records, 0, error) &&
           channel_send(channel, MESSAGE_END, NULL, error);
}

static gboolean
read_offers(const GByteArray *records, GPtrArray *offers, GError **error)
{
    for (Reader reader = reader_of(records); reader_more(&reader);) {
        const char *path = take_text(&reader);
        guint64 origin = take_number(&reader);
        Version base = take_version(&reader), version = take_version(&reader);

        if (reader.failed || origin > ORIGIN_UNREAD_DIRECTORY)
            return fail_malformed(error, "list of changes");
        if (offers->len >= MAX_OFFERS)
            return fail(error, ERROR_SYNC,
                        "the box has over a million changes; name the paths to pull");
        if (path_is_safe(path))
            offers_add(offers, path, (Origin)origin, base, version);
    }
    return TRUE;
}

GPtrArray *
offers_receive(Channel *channel, GError **error)
{
    g_autoptr(GPtrArray) offers = offers_new();
    g_auto(Message) message = { 0 };

    while (channel_receive(channel, &message, error)) {
        if (message.type == MESSAGE_END)
            return g_steal_pointer(&offers);
        if (!read_offers(message.body, offers, error))
            break;
    }
    return NULL;
}

void
offers_adopt(const GPtrArray *offers, Tracker *tracker)
{
    for (guint i = 0; i < offers->len; i++) {
        const Offer *offer = offers->pdata[i];
        if (offer->origin != ORIGIN_WORKSPACE)
            continue;
        tree_set_synced(tracker->tree, tree_ensure(tracker->tree, offer->path), offer->version);
        touched_add(tracker->touched, offer->path, TOUCHED);
    }
}
