/* With HAVE_CONFIG_H, an empty configuration switches off libwebp's hand-written SIMD on every target. */
