/* Blindprop's split agents. This file is generated from device/src/lib.rs; see docs/devices.md. */
#ifndef BLINDPROP_H
#define BLINDPROP_H
#ifdef __cplusplus
extern "C" {
#endif

/** \brief
 *  An agent with its pads and its connection.
 */
typedef struct BlindpropDevice BlindpropDevice_t;


#include <stddef.h>
#include <stdint.h>

/** \brief
 *  The value that stands for a category of this input, as `blindprop elm show` spells it. It is NaN for any other text.
 */
double
blindprop_category (
    BlindpropDevice_t const * device,
    size_t input,
    char const * name);

/** \brief
 *  The index of the class that the last row was given, or -1 if it got no decision.
 */
int32_t
blindprop_class (
    BlindpropDevice_t const * device);

/** \brief
 *  The name of a class, in UTF-8, or NULL past the last.
 */
char const *
blindprop_class_name (
    BlindpropDevice_t const * device,
    size_t index);

/** \brief
 *  `&'lt [T]` but with a guaranteed `#[repr(C)]` layout.
 *
 *  # C layout (for some given type T)
 *
 *  ```c
 *  typedef struct {
 *  // Cannot be NULL
 *  T * ptr;
 *  size_t len;
 *  } slice_T;
 *  ```
 *
 *  # Nullable pointer?
 *
 *  If you want to support the above typedef, but where the `ptr` field is
 *  allowed to be `NULL` (with the contents of `len` then being undefined)
 *  use the `Option< slice_ptr<_> >` type.
 */
typedef struct slice_ref_double {
    /** \brief
     *  Pointer to the first element (if any).
     */
    double const * ptr;

    /** \brief
     *  Element count
     */
    size_t len;
} slice_ref_double_t;

/** \brief
 *  What has become of a row.
 */
/** \remark Has the same ABI as `int32_t` **/
#ifdef DOXYGEN
typedef
#endif
enum BlindpropStatus {
    /** \brief
     *  Nothing was decided, and `blindprop_last_error` says why.
     */
    BLINDPROP_STATUS_FAILED = -1,
    /** \brief
     *  It was decided with the cloud's help.
     */
    BLINDPROP_STATUS_DECIDED = 0,
    /** \brief
     *  It was decided without the cloud, and the decision is the same.
     */
    BLINDPROP_STATUS_DECIDED_LOCALLY = 1,
    /** \brief
     *  Every value is NaN, so there is no decision.
     */
    BLINDPROP_STATUS_NO_READING = 2,
    /** \brief
     *  Send `blindprop_request`, and give the response to `blindprop_read_answer`.
     */
    BLINDPROP_STATUS_SEND_REQUEST = 3,
}
#ifndef DOXYGEN
; typedef int32_t
#endif
BlindpropStatus_t;

/** \brief
 *  Classifies a row over the library's own connection, which stays open. While the cloud is away it computes here.
 *
 *  A row has a value for each input: a number, a date as days since 1970, a `blindprop_category`, or NaN if empty.
 */
BlindpropStatus_t
blindprop_classify (
    BlindpropDevice_t * device,
    slice_ref_double_t row);

/** \brief
 *  Classifies a row, and sends nothing.
 */
BlindpropStatus_t
blindprop_classify_locally (
    BlindpropDevice_t * device,
    slice_ref_double_t row);

/** \brief
 *  Closes the connection, and wipes and frees the device. It takes NULL too.
 */
void
blindprop_close (
    BlindpropDevice_t * device);

/** \brief
 *  The number of values in a row.
 */
size_t
blindprop_input_count (
    BlindpropDevice_t const * device);

/** \brief
 *  The name of an input, in UTF-8, or NULL past the last.
 */
char const *
blindprop_input_name (
    BlindpropDevice_t const * device,
    size_t input);

/** \brief
 *  `&'lt mut [T]` but with a guaranteed `#[repr(C)]` layout.
 *
 *  # C layout (for some given type T)
 *
 *  ```c
 *  typedef struct {
 *  // Cannot be NULL
 *  T * ptr;
 *  size_t len;
 *  } slice_T;
 *  ```
 *
 *  # Nullable pointer?
 *
 *  If you want to support the above typedef, but where the `ptr` field is
 *  allowed to be `NULL` (with the contents of `len` then being undefined)
 *  use the `Option< slice_ptr<_> >` type.
 */
typedef struct slice_mut_char {
    /** \brief
     *  Pointer to the first element (if any).
     */
    char * ptr;

    /** \brief
     *  Element count
     */
    size_t len;
} slice_mut_char_t;

/** \brief
 *  Copies as much as fits of the reason for this thread's last failure, with a closing NUL. Returns its whole length.
 */
size_t
blindprop_last_error (
    slice_mut_char_t buffer);

/** \brief
 *  Starts on a row for the caller's own transport, in place of any row under way. It takes one request, or two when
 *  pads must be claimed first.
 */
BlindpropStatus_t
blindprop_make_query (
    BlindpropDevice_t * device,
    slice_ref_double_t row);

/** \brief
 *  Loads an agent, whose pads are in the file of its name plus ".pads". Returns NULL on failure.
 *
 *  Without a `credential` it takes the file of the agent's name plus ".credential". If there is none, only
 *  `blindprop_classify_locally` works. One thread at a time may use a device, and no child of `fork` its parent's.
 */
BlindpropDevice_t *
blindprop_open (
    char const * agent,
    char const * credential);

/** \brief
 *  `&'lt [T]` but with a guaranteed `#[repr(C)]` layout.
 *
 *  # C layout (for some given type T)
 *
 *  ```c
 *  typedef struct {
 *  // Cannot be NULL
 *  T * ptr;
 *  size_t len;
 *  } slice_T;
 *  ```
 *
 *  # Nullable pointer?
 *
 *  If you want to support the above typedef, but where the `ptr` field is
 *  allowed to be `NULL` (with the contents of `len` then being undefined)
 *  use the `Option< slice_ptr<_> >` type.
 */
typedef struct slice_ref_uint8 {
    /** \brief
     *  Pointer to the first element (if any).
     */
    uint8_t const * ptr;

    /** \brief
     *  Element count
     */
    size_t len;
} slice_ref_uint8_t;

/** \brief
 *  Takes the HTTP status and the body of the response. A status of 0 means that none came, and the row is decided here.
 */
BlindpropStatus_t
blindprop_read_answer (
    BlindpropDevice_t * device,
    uint16_t status,
    slice_ref_uint8_t body);

/** \brief
 *  An HTTP POST for the caller's own transport. It is valid until the next call that changes the device.
 */
typedef struct BlindpropRequest {
    /** \brief
     *  Where to send it, or NULL if there is no request to send.
     */
    char const * url;

    /** \brief
     *  The value of its `Authorization` header, which lasts two minutes.
     */
    char const * authorization;

    /** \brief
     *  Its body, of type `application/octet-stream`.
     */
    slice_ref_uint8_t body;
} BlindpropRequest_t;

/** \brief
 *  The request to send after `BLINDPROP_STATUS_SEND_REQUEST`.
 */
BlindpropRequest_t
blindprop_request (
    BlindpropDevice_t const * device);

/** \brief
 *  The last row's score for a class: about 1 if it is of that class and about 0 if not, or NaN without a decision.
 */
float
blindprop_score (
    BlindpropDevice_t const * device,
    size_t index);


#ifdef __cplusplus
} /* extern \"C\" */
#endif

#endif /* BLINDPROP_H */
