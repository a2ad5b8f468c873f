/* Drives the library with a transport of its own, and with bad arguments. The end-to-end tests run it, with an agent
 * of two numbers, its credential, and the port of a cloud on this machine. */
#define _DEFAULT_SOURCE
#include <arpa/inet.h>
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "blindprop.h"

static char response[1 << 16];

/* Sends the device's request by plain HTTP, and hands it the response. */
static BlindpropStatus_t relay(BlindpropDevice_t *device, int port) {
    BlindpropRequest_t request = blindprop_request(device);
    struct sockaddr_in cloud = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int link = socket(AF_INET, SOCK_STREAM, 0);
    assert(connect(link, (struct sockaddr *)&cloud, sizeof cloud) == 0);
    dprintf(link, "POST %s HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\nauthorization: %s\r\n"
                  "content-length: %zu\r\n\r\n", strchr(request.url + strlen("http://"), '/'), request.authorization,
            request.body.len);
    assert(write(link, request.body.ptr, request.body.len) == (ssize_t)request.body.len);
    size_t length = 0;
    for (ssize_t got; (got = read(link, response + length, sizeof response - 1 - length)) > 0;) length += got;
    close(link);
    char *body = strstr(response, "\r\n\r\n") + 4;
    slice_ref_uint8_t reply = {(uint8_t *)body, response + length - body};
    return blindprop_read_answer(device, atoi(response + strlen("HTTP/1.1 ")), reply);
}

static int failed_with(BlindpropStatus_t status, char const *words) {
    char reason[512];
    blindprop_last_error((slice_mut_char_t){reason, sizeof reason});
    return status == BLINDPROP_STATUS_FAILED && strstr(reason, words);
}

int main(int count, char **arguments) {
    assert(count == 4 && !blindprop_open(NULL, NULL) && !blindprop_open(arguments[2], NULL));
    BlindpropDevice_t *device = blindprop_open(arguments[1], arguments[2]);
    assert(device && blindprop_input_count(device) == 2 && !blindprop_input_name(device, 2));
    double values[] = {1, 12};
    slice_ref_double_t row = {values, 2};
    slice_ref_uint8_t nothing = {NULL, 0};
    assert(blindprop_classify_locally(device, row) == BLINDPROP_STATUS_DECIDED_LOCALLY);
    float score = blindprop_score(device, 0);

    int requests = 0;
    for (int turn = 0; turn < 7; turn++) {
        BlindpropStatus_t status = blindprop_make_query(device, row);
        for (; status == BLINDPROP_STATUS_SEND_REQUEST; requests++) status = relay(device, atoi(arguments[3]));
        assert(status == BLINDPROP_STATUS_DECIDED && blindprop_score(device, 0) == score);
    }
    printf("%s %s %d\n", blindprop_input_name(device, 1), blindprop_class_name(device, blindprop_class(device)), requests);

    blindprop_make_query(device, row);
    assert(blindprop_read_answer(device, 0, nothing) == BLINDPROP_STATUS_DECIDED_LOCALLY);
    assert(blindprop_score(device, 0) == score);
    assert(failed_with(blindprop_read_answer(device, 200, nothing), "no request") && !blindprop_request(device).url);
    blindprop_make_query(device, row);
    assert(failed_with(blindprop_read_answer(device, 200, nothing), "malformed") && blindprop_class(device) == -1);
    assert(failed_with(blindprop_classify(device, (slice_ref_double_t){values, 1}), "takes 2"));
    assert(failed_with(blindprop_classify(device, (slice_ref_double_t){NULL, 2}), "NULL"));
    assert(failed_with(blindprop_classify(NULL, row), "NULL") && isnan(blindprop_score(device, 0)));
    blindprop_close(device);
    blindprop_close(NULL);
}
