/* Classifies each line of standard input, which holds a row's values with commas between them.
 *
 *   cc -I device/include device/examples/classify.c -L target/TARGET/device -lblindprop_device -o classify
 *   sensor | ./classify falls.agent phone.credential
 */
#define _DEFAULT_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "blindprop.h"

static int fail(void) {
    char reason[512];
    blindprop_last_error((slice_mut_char_t){reason, sizeof reason});
    fprintf(stderr, "error: %s\n", reason);
    return 1;
}

/* A category by its name, a number, or NaN for an empty cell. */
static double value_of(BlindpropDevice_t const *device, size_t input, char const *cell) {
    if (!cell || !*cell) return NAN;
    char *end;
    double category = blindprop_category(device, input, cell), number = strtod(cell, &end);
    return isnan(category) && !*end ? number : category;
}

int main(int count, char **arguments) {
    BlindpropDevice_t *device = blindprop_open(arguments[1], count > 2 ? arguments[2] : NULL);
    if (!device) return fail();
    size_t width = blindprop_input_count(device), room = 0;
    double *row = calloc(width, sizeof *row);
    char *line = NULL;
    int failed = !row;

    while (!failed && getline(&line, &room, stdin) > 0) {
        char *rest = line;
        for (size_t input = 0; input < width; input++) row[input] = value_of(device, input, strsep(&rest, ",\r\n"));

        BlindpropStatus_t status = blindprop_classify(device, (slice_ref_double_t){row, width});
        int class = blindprop_class(device);
        if (status == BLINDPROP_STATUS_FAILED) {
            failed = fail();
        } else if (status == BLINDPROP_STATUS_NO_READING) {
            puts("no reading");
        } else {
            char const *place = status == BLINDPROP_STATUS_DECIDED ? "cloud" : "local";
            printf("%s %.4f %s\n", blindprop_class_name(device, class), blindprop_score(device, class), place);
        }
        fflush(stdout);
    }
    free(line);
    free(row);
    blindprop_close(device);
    return failed;
}
