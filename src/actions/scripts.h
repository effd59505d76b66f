/* The .sh files of this directory, which run on the box. The build embeds them. Each defines
 * functions and calls the one that its first argument names. */
#pragma once

extern const char job_sh[];
extern const char runner_sh[];
extern const char tools_sh[];
