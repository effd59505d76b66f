#include "mirror/digest.h"

char *
digest_text(Hash hash)
{
    HashHex hex = hash_hex(hash);

    return g_strdup(hex.text);
}

char *
digest_texts(const char *const *texts, gsize count)
{
    g_autoptr(Hasher) hasher = hasher_new();

    for (gsize i = 0; i < count; i++) {
        const char *text = texts[i] ? texts[i] : "";
        hasher_add(hasher, text, strlen(text) + 1);
    }
    return digest_text(hasher_result(hasher));
}
