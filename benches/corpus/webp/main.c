/* Draws a picture, then encodes (lossy, lossless), decodes and rescales it with libwebp's portable C.
   Usage: WIDTH HEIGHT ROUNDS */
#include <stdio.h>
#include <stdlib.h>
#include "src/webp/decode.h"
#include "src/webp/encode.h"

static unsigned hash(const uint8_t *bytes, size_t length) {
  unsigned h = 2166136261u;
  while (length--) h = (h ^ *bytes++) * 16777619u;
  return h;
}

/* Noisy rings in red, a noisy gradient in green and a chequerboard in blue. */
static uint8_t *draw(int width, int height) {
  uint8_t *pixels = malloc(width * height * 4), *at = pixels;
  unsigned seed = 1;
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++, at += 4) {
      seed = seed * 1103515245 + 12345;
      int noise = seed >> 29;
      int ring = ((x - 300) * (x - 300) + (y - 200) * (y - 200)) >> 9 & 255;
      at[0] = abs(ring - 128) + noise;
      at[1] = x * 200 / width + noise;
      at[2] = (x / 37 ^ y / 53) & 1 ? 220 : y * 255 / height;
      at[3] = 255;
    }
  }
  return pixels;
}

static WebPMemoryWriter encode(const uint8_t *pixels, int width, int height, int lossless) {
  WebPConfig config;
  WebPPicture picture;
  WebPMemoryWriter file;
  if (!WebPConfigInit(&config) || !WebPPictureInit(&picture)) exit(1);
  WebPMemoryWriterInit(&file);
  config.lossless = lossless;
  config.use_sharp_yuv = !lossless;
  config.method = lossless ? 2 : 5;
  config.quality = lossless ? 25 : 85;
  picture.width = width;
  picture.height = height;
  picture.writer = WebPMemoryWrite;
  picture.custom_ptr = &file;
  picture.use_argb = 1;
  if (!WebPPictureImportRGBA(&picture, pixels, width * 4) || !WebPEncode(&config, &picture)) exit(1);
  WebPPictureFree(&picture);
  return file;
}

/* Odd rounds also rescale. */
static void decode(const WebPMemoryWriter *file, int width, int height, int round) {
  WebPDecoderConfig decoder;
  WebPInitDecoderConfig(&decoder);
  decoder.output.colorspace = MODE_RGBA;
  decoder.options.use_scaling = round & 1;
  decoder.options.scaled_width = width * 2 / 3;
  decoder.options.scaled_height = height * 2 / 3;
  if (WebPDecode(file->mem, file->size, &decoder)) exit(1);
  if (round < 2) printf("  decoded %08x\n", hash(decoder.output.u.RGBA.rgba, decoder.output.u.RGBA.size));
  WebPFreeDecBuffer(&decoder.output);
}

int main(int argc, char **argv) {
  if (argc < 4) return 2;
  int width = atoi(argv[1]), height = atoi(argv[2]), rounds = atoi(argv[3]);
  uint8_t *pixels = draw(width, height);
  for (int lossless = 0; lossless < 2; lossless++) {
    WebPMemoryWriter file = encode(pixels, width, height, lossless);
    printf("%s %zu %08x\n", lossless ? "lossless" : "lossy", file.size, hash(file.mem, file.size));
    for (int round = 0; round < rounds; round++) decode(&file, width, height, round);
  }
  return 0;
}
