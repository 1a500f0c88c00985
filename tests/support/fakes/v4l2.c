/* A YUYV camera for FFmpeg's V4L2 demuxer. Load it with LD_PRELOAD and open /dev/zero, which can be mapped.
 *
 * Each session delivers V4L2_FRAME_COUNT frames, one every V4L2_INTERVAL_US, and then fails as if unplugged.
 * Session number V4L2_STALLED_SESSION stalls instead, and the next one stalls before its first frame. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 640, HEIGHT = 480, FRAME_BYTES = WIDTH * HEIGHT * 2, BUFFER_COUNT = 32 };
static long session_number, frame_count, next_frame_us;

static long get_setting(const char *name) { return atol(getenv(name)); }

static int fail_with(int code) {
    errno = code;
    return -1;
}

static long get_time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int dequeue_buffer(int fd, struct v4l2_buffer *buffer) {
    long stalled_session = get_setting("V4L2_STALLED_SESSION");
    int is_finished = frame_count == get_setting("V4L2_FRAME_COUNT");
    int is_stalled = (is_finished && session_number == stalled_session) || session_number == stalled_session + 1;
    if (is_finished && !is_stalled) return fail_with(ENODEV);
    while (is_stalled || get_time_us() < next_frame_us) {
        if (fcntl(fd, F_GETFL) & O_NONBLOCK) return fail_with(EAGAIN);
        usleep(1000);
    }
    long now_us = get_time_us();
    next_frame_us = now_us + get_setting("V4L2_INTERVAL_US");
    buffer->index = frame_count++ % BUFFER_COUNT;
    buffer->bytesused = FRAME_BYTES;
    buffer->timestamp = (struct timeval){now_us / 1000000, now_us % 1000000};
    return 0;
}

int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != 'V') {
        int (*real_ioctl)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
        return real_ioctl(fd, request, argument);
    }
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        ((struct v4l2_format *)argument)->fmt.pix = (struct v4l2_pix_format){
            WIDTH, HEIGHT, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE, WIDTH * 2, FRAME_BYTES};
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 30};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFER_COUNT;
        return 0;
    case VIDIOC_QUERYBUF:
        ((struct v4l2_buffer *)argument)->length = FRAME_BYTES;
        return 0;
    case VIDIOC_STREAMON:
        session_number++;
        frame_count = 0;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue_buffer(fd, argument);
    case VIDIOC_ENUMINPUT:
    case VIDIOC_QBUF:
    case VIDIOC_STREAMOFF:
        return 0;
    default:
        return fail_with(ENOTTY);
    }
}
