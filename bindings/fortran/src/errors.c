// Statuses and their texts.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "glue.h"

sateen_team *whole_job;
static _Thread_local char refusal[256], last_error[2048];

int refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*refusal) vsnprintf(refusal, sizeof refusal, format, arguments);
    va_end(arguments);
    return SATEEN_ERROR_ARGUMENT;
}

bool is_refused(void) { return *refusal; }

void finish(const char *call, int outcome, int *status) {
    if (*refusal) snprintf(last_error, sizeof last_error, "sateen_%s: %s", call, refusal), outcome = SATEEN_ERROR_ARGUMENT;
    else if (outcome) snprintf(last_error, sizeof last_error, "%s", sateen_last_error());
    *refusal = 0;
    if (status) *status = outcome;
    if (status || !outcome) return;
    fprintf(stderr, "%s\n", last_error);
    sateen_abort(whole_job, 1);
}

// For sateen_last_error: copies as much of the text as fits, and gives its length.
FUNCTION(copy_last_error)(Array *text) {
    size_t length = strlen(last_error);
    memcpy(text->base_addr, last_error, length < text->elem_len ? length : text->elem_len);
    return (int)length;
}
