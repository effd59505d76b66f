#include "config/login.h"

/* The user of USER@HOST, or NULL. An ssh:// address is left to ssh. */
static const char *
user_in(const char *host)
{
    const char *at = host && !strchr(host, '/') ? strrchr(host, '@') : NULL;
    g_autofree char *user = at ? g_strndup(host, at - host) : NULL;

    return g_intern_string(user);
}

Login
config_login(const Config *config)
{
    const char *host = config_string(config, "static.host"), *user = user_in(host);

    return (Login){
        .user = config_string(config, "static.user") ?: user ?: config_string(config, "ssh.user"),
        .host = user ? host + strlen(user) + 1 : host,
        .port = config_string(config, "static.port") ?: config_string(config, "ssh.port"),
    };
}
