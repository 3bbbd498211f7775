// The functions of layers, and losses.
#pragma once

#include "value.hpp"

namespace opinfo {

template <class T>
void add_activations(Ops<T>& ops) {
  UNARY(sigmoid);
  UNARY(logsigmoid);
  UNARY(hardsigmoid);
  UNARY(hardswish);
  UNARY(silu);
  UNARY(mish);
  UNARY(relu6);
  BINARY(prelu);
  OP(gelu, tl::gelu(x, a[1].choice<tl::GeluApproximation>()));
  OP(leaky_relu, tl::leaky_relu(x, a[1].number));
  OP(elu, tl::elu(x, a[1].number));
  OP(softplus, a[2].is_none() ? tl::softplus(x, a[1].number) : tl::softplus(x, a[1].number, a[2].number));
  OP(glu, tl::glu(x, a[1].whole));
  OP(softmax, tl::softmax(x, a[1].whole));
  OP(log_softmax, tl::log_softmax(x, a[1].whole));
  OP(dropout, tl::dropout(x, a[1].number, a[2].flag()));
  OP(dropout1d, tl::dropout1d(x, a[1].number, a[2].flag()));
  OP(dropout2d, tl::dropout2d(x, a[1].number, a[2].flag()));
  OP(dropout3d, tl::dropout3d(x, a[1].number, a[2].flag()));
}

template <class T>
void add_layers(Ops<T>& ops) {
  OP(linear, tl::linear(x, a[1].tensor<T>(), a[2].tensor<T>()));
  OP(embedding, tl::embedding(a[1].index(), x, a[2].optional_whole()));
  OP(layer_norm, tl::layer_norm(x, a[1].shape(), a[2].tensor<T>(), a[3].tensor<T>(), a[4].number));
  OP(rms_norm, tl::rms_norm(x, a[1].shape(), a[2].tensor<T>(), a[3].optional_number()));
  OP(group_norm, tl::group_norm(x, a[1].whole, a[2].tensor<T>(), a[3].tensor<T>(), a[4].number));
  OP(batch_norm, tl::batch_norm(x, a[1].tensor<T>(), a[2].tensor<T>(), a[3].tensor<T>(), a[4].tensor<T>(),
                                {a[5].flag(), a[6].number, a[7].number}));
  OP(local_response_norm, tl::local_response_norm(x, a[1].whole, {a[2].number, a[3].number, a[4].number}));
  OP(scaled_dot_product_attention,
     tl::scaled_dot_product_attention(x, a[1].tensor<T>(), a[2].tensor<T>(), tl::HeadLayout::heads_first,
                                      a[3].tensor<T>(), {.window = {.causal = a[5].flag()}, .dropout_p = a[4].number}));
}

/// Sizes come as lists, with one number for each axis of the image.
template <class T>
void add_images(Ops<T>& ops) {
  OP(conv1d,
     tl::conv1d(x, a[1].tensor<T>(), a[2].tensor<T>(), {a[3][0].whole, a[4][0].whole, a[5][0].whole, a[6].whole}));
  OP(conv2d, tl::conv2d(x, a[1].tensor<T>(), a[2].tensor<T>(), {a[3].size2(), a[4].size2(), a[5].size2(), a[6].whole}));
  OP(conv3d, tl::conv3d(x, a[1].tensor<T>(), a[2].tensor<T>(),
                        {a[3].size3(), a[4].text.empty() ? tl::Padding3(a[4].size3()) : a[4].text.c_str(), a[5].size3(),
                         a[6].whole}));
  OP(conv_transpose1d, tl::conv_transpose1d(x, a[1].tensor<T>(), a[2].tensor<T>(),
                                            {a[3][0].whole, a[4][0].whole, a[5][0].whole, a[6].whole, a[7][0].whole}));
  OP(conv_transpose2d, tl::conv_transpose2d(x, a[1].tensor<T>(), a[2].tensor<T>(),
                                            {a[3].size2(), a[4].size2(), a[5].size2(), a[6].whole, a[7].size2()}));
  OP(max_pool1d, tl::max_pool1d(x, a[1][0].whole, {a[2][0].whole, a[3][0].whole, a[4][0].whole, a[5].flag()}));
  OP(max_pool2d, tl::max_pool2d(x, a[1].size2(), {a[2].size2(), a[3].size2(), a[4].size2(), a[5].flag()}));
  OP(max_pool3d, tl::max_pool3d(x, a[1].size3(), {a[2].size3(), a[3].size3(), a[4].size3(), a[5].flag()}));
  OP(avg_pool1d, tl::avg_pool1d(x, a[1][0].whole, {a[2][0].whole, a[3][0].whole, a[4].flag(), a[5].flag()}));
  OP(avg_pool2d, tl::avg_pool2d(x, a[1].size2(), {a[2].size2(), a[3].size2(), a[4].flag(), a[5].flag()}));
  OP(avg_pool3d, tl::avg_pool3d(x, a[1].size3(), {a[2].size3(), a[3].size3(), a[4].flag(), a[5].flag()}));
  OP(adaptive_avg_pool1d, tl::adaptive_avg_pool1d(x, a[1][0].whole));
  OP(adaptive_avg_pool2d, tl::adaptive_avg_pool2d(x, a[1].size2()));
  OP(adaptive_avg_pool3d, tl::adaptive_avg_pool3d(x, a[1].size3()));
  OP(adaptive_max_pool1d, tl::adaptive_max_pool1d(x, a[1][0].whole));
  OP(adaptive_max_pool2d, tl::adaptive_max_pool2d(x, a[1].size2()));
  OP(adaptive_max_pool3d, tl::adaptive_max_pool3d(x, a[1].size3()));
  OP(interpolate, tl::interpolate(x, {a[1].wholes(), a[2].is_none() ? std::vector<double>() : std::vector{a[2].number},
                                      a[3].choice<tl::InterpolateMode>(), a[4].flag()}));
  OP(grid_sample,
     tl::grid_sample(x, a[1].tensor<T>(),
                     {a[2].choice<tl::GridSampleMode>(), a[3].choice<tl::GridPaddingMode>(), a[4].flag()}));
  OP(unfold_patches, tl::unfold(x, {a[1].size2(), a[2].size2(), a[3].size2(), a[4].size2()}));
  OP(pixel_shuffle, tl::pixel_shuffle(x, a[1].whole));
  OP(pixel_unshuffle, tl::pixel_unshuffle(x, a[1].whole));
}

/// The target is a[1], and the reduction a[2].
template <class T>
void add_losses(Ops<T>& ops) {
  using tl::Reduction;
  OP(mse_loss, tl::mse_loss(x, a[1].tensor<T>(), {a[2].choice<Reduction>()}));
  OP(l1_loss, tl::l1_loss(x, a[1].tensor<T>(), {a[2].choice<Reduction>()}));
  OP(smooth_l1_loss, tl::smooth_l1_loss(x, a[1].tensor<T>(), {a[2].choice<Reduction>(), a[3].number}));
  OP(kl_div, tl::kl_div(x, a[1].tensor<T>(), {a[2].choice<Reduction>(), a[3].flag()}));
  OP(binary_cross_entropy_with_logits,
     tl::binary_cross_entropy_with_logits(x, a[1].tensor<T>(), a[3].tensor<T>(), a[4].tensor<T>(),
                                          {a[2].choice<Reduction>()}));
  OP(nll_loss, tl::nll_loss(x, a[1].index(), a[3].tensor<T>(), {a[4].whole, a[2].choice<Reduction>()}));
  OP(cross_entropy,
     a[1].holds<T>() ? tl::cross_entropy(x, a[1].tensor<T>(), a[3].tensor<T>(), {a[4].whole, a[2].choice<Reduction>()})
                     : tl::cross_entropy(x, a[1].index(), a[3].tensor<T>(), {a[4].whole, a[2].choice<Reduction>()}));
  OP(ctc_loss, tl::ctc_loss(tl::Padded(x, a[3].index()), tl::Padded(a[1].index(), a[4].index()),
                            {.blank = 0, .reduction = a[2].choice<Reduction>(), .zero_infinity = a[5].flag()}));
}

}  // namespace opinfo
