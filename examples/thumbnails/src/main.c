// Makes a picture from a seed, and takes it through JPEG, a resize and PNG. Prints a checksum of each stage.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stb_image.h"
#include "stb_image_resize.h"
#include "stb_image_write.h"

enum { WIDTH = 1200, HEIGHT = 800, CHANNELS = 3, SMALL_WIDTH = 450, SMALL_HEIGHT = 300 };

typedef struct {
  unsigned char* bytes;
  size_t size;
} Buffer;

static void* require(void* pointer) {
  if (pointer == NULL) {
    fputs("thumbnails: a stage failed\n", stderr);
    exit(1);
  }
  return pointer;
}

static void append(void* context, void* bytes, int count) {
  Buffer* buffer = context;
  buffer->bytes = require(realloc(buffer->bytes, buffer->size + count));
  memcpy(buffer->bytes + buffer->size, bytes, count);
  buffer->size += count;
}

static void report(const char* stage, const unsigned char* bytes, size_t size) {
  uint64_t sum = 0;
  for (size_t i = 0; i < size; i += 8) {
    uint64_t word = 0;
    memcpy(&word, bytes + i, size - i < 8 ? size - i : 8);
    sum = (sum << 7 | sum >> 57) * 1099511628211u + word;
  }
  printf("%s %zu bytes, checksum %016llx\n", stage, size, (unsigned long long)sum);
}

// Gradients, rings and grain, so that it compresses about as well as a photograph.
static unsigned char* make_picture(uint32_t seed) {
  unsigned char* pixels = require(malloc(WIDTH * HEIGHT * CHANNELS));
  const int centre_x = WIDTH / 4 + seed % (WIDTH / 2);
  const int centre_y = HEIGHT / 4 + seed / WIDTH % (HEIGHT / 2);
  unsigned char* pixel = pixels;
  for (int y = 0; y < HEIGHT; ++y) {
    for (int x = 0; x < WIDTH; ++x, pixel += CHANNELS) {
      seed = seed * 1664525u + 1013904223u;
      const int grain = seed >> 28;
      const int ring = ((x - centre_x) * (x - centre_x) + (y - centre_y) * (y - centre_y)) >> 9 & 127;
      pixel[0] = x * 110 / WIDTH + ring + grain;
      pixel[1] = y * 170 / HEIGHT + ring / 2 + grain;
      pixel[2] = 200 - ring + grain;
    }
  }
  return pixels;
}

int main(int argc, char** argv) {
  unsigned char* picture = make_picture(argc > 1 ? strtoul(argv[1], NULL, 10) : 1);

  Buffer jpeg = {0};
  stbi_write_jpg_to_func(append, &jpeg, WIDTH, HEIGHT, CHANNELS, picture, 90);
  report("jpeg", jpeg.bytes, jpeg.size);

  int width, height, channels;
  unsigned char* decoded = require(stbi_load_from_memory(jpeg.bytes, jpeg.size, &width, &height, &channels, CHANNELS));
  report("decoded", decoded, width * height * CHANNELS);

  unsigned char* small = require(malloc(SMALL_WIDTH * SMALL_HEIGHT * CHANNELS));
  stbir_resize_uint8_srgb(decoded, width, height, 0, small, SMALL_WIDTH, SMALL_HEIGHT, 0, CHANNELS,
                          STBIR_ALPHA_CHANNEL_NONE, 0);
  report("resized", small, SMALL_WIDTH * SMALL_HEIGHT * CHANNELS);

  Buffer png = {0};
  stbi_write_png_to_func(append, &png, SMALL_WIDTH, SMALL_HEIGHT, CHANNELS, small, 0);
  report("png", png.bytes, png.size);
  return 0;
}
