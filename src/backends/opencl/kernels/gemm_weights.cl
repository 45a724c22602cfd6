// How the inner loops of gemm_direct.cl read w. Mobile GPUs read images through a texture unit,
// which has a cache of its own, and so leaves the other to x.
//
//   W_IMAGE_RANK  defined if `w_image` has the same memory as w. Of rank 2, its rows have
//                 1 << `w_image_shift` pixels, and lie end to end.
//
// Each macro reads at an index that is a multiple of its count: WEIGHTS four as w_TYPE or wider,
// HALF_WEIGHTS a half4, and BYTE_WEIGHTS 16 as a uint4.

#ifdef W_IMAGE_RANK
#if W_IMAGE_RANK == 1
#define PIXEL(number) (number)
#else
#define PIXEL(number) (int2)((number) & ((1 << w_image_shift) - 1), (number) >> w_image_shift)
#endif
#ifdef QUANTIZED
#define WEIGHTS(index) read_imagei(w_image, PIXEL((index) >> 2))
#else
#define WEIGHTS(index) read_imagef(w_image, PIXEL((index) >> 2))
#endif
#define HALF_WEIGHTS(index) read_imageh(w_image, PIXEL((index) >> 2))
#define BYTE_WEIGHTS(index) read_imageui(w_image, PIXEL((index) >> 4))
#else
#define WEIGHTS(index) READ4(w, index)
#define HALF_WEIGHTS(index) (*(const global half4*)ADDRESS(w, index))
#define BYTE_WEIGHTS(index) (*(const global uint4*)ADDRESS(w, index))
#endif
