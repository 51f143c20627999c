/* Encodes and decodes a signal with libopus (float build), as music (CELT) and as speech (SILK).
   Usage: SECONDS */
#include <stdio.h>
#include <stdlib.h>
#include "opus.h"

enum { RATE = 48000, FRAME = 960, VOICES = 6 };

/* A stereo test signal from integer arithmetic alone: gliding triangle waves, and noise with pulses. */
static void synthesize(short *pcm, int samples) {
  unsigned seed = 1, phase[VOICES] = {0};
  for (int i = 0; i < samples; i++) {
    int side[2] = {0, 0};
    for (int voice = 0; voice < VOICES; voice++) {
      unsigned note = (i / (9000 + 1700 * voice) * 7 + voice * 5) % 24;
      phase[voice] += (voice + 1) * (9000000 + note * 600000) + i % 9000 * 40;
      int triangle = abs((int)(phase[voice] >> 16) - 32768) - 16384;
      side[voice & 1] += triangle * (12000 - i % 12000) / 30000;
    }
    int pulse = i % 24000 < 2000 ? 8 : 1;
    for (int channel = 0; channel < 2; channel++) {
      seed = seed * 1103515245 + 12345;
      pcm[2 * i + channel] = side[channel] + ((int)(seed >> 22) - 512) * pulse;
    }
  }
}

static unsigned hash(unsigned h, const void *data, size_t length) {
  for (const unsigned char *at = data; length--;) h = (h ^ *at++) * 16777619u;
  return h;
}

static void round_trip(const short *pcm, int samples, int speech) {
  int error, application = speech ? OPUS_APPLICATION_VOIP : OPUS_APPLICATION_AUDIO;
  OpusEncoder *encoder = opus_encoder_create(RATE, 2, application, &error);
  OpusDecoder *decoder = opus_decoder_create(RATE, 2, &error);
  opus_encoder_ctl(encoder, OPUS_SET_BITRATE(speech ? 20000 : 128000));
  opus_encoder_ctl(encoder, OPUS_SET_SIGNAL(speech ? OPUS_SIGNAL_VOICE : OPUS_SIGNAL_MUSIC));
  opus_encoder_ctl(encoder, OPUS_SET_COMPLEXITY(10));
  unsigned char packet[1500];
  short again[FRAME * 2];
  unsigned size = 0, coded = 1, decoded = 1;
  for (int at = 0; at < samples; at += FRAME) {
    int length = opus_encode(encoder, pcm + 2 * at, FRAME, packet, sizeof packet);
    if (length < 0 || opus_decode(decoder, packet, length, again, FRAME, 0) != FRAME) exit(1);
    size += length;
    coded = hash(coded, packet, length);
    decoded = hash(decoded, again, sizeof again);
  }
  printf("%s %u %08x %08x\n", speech ? "speech" : "music", size, coded, decoded);
}

int main(int argc, char **argv) {
  if (argc < 2) return 2;
  int samples = atoi(argv[1]) * RATE;
  short *pcm = malloc(samples * 2 * sizeof *pcm);
  synthesize(pcm, samples);
  for (int speech = 0; speech < 2; speech++) round_trip(pcm, samples, speech);
  return 0;
}
