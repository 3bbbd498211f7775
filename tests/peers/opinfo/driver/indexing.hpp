// Creation, views, copies, indexing and selection.
#pragma once

#include "value.hpp"

namespace opinfo {

/// The items of a subscript: a number, a slice as a list of three, None, "...", or a tensor.
template <class Item>
Item subscript_item(const Value& item) {
  if constexpr (std::is_constructible_v<Item, Tensor<bool>>) {
    if (item.is_tensor()) return item.holds<bool>() ? Item(item.mask()) : Item(item.index());
  }
  if (item.kind == Value::Kind::list) return tl::Slice{item[0].whole, item[1].whole, item[2].whole};
  if (item.kind == Value::Kind::text) return tl::ellipsis;
  return item.is_none() ? Item(tl::newaxis) : Item(item.whole);
}

/// Calls f with the items in braces, as a program would write them.
template <class Item, class F>
Value with_items(const Value& items, F f) {
  const auto item = [&](std::size_t i) { return subscript_item<Item>(items[i]); };
  switch (items.items.size()) {
    case 1:
      return f({item(0)});
    case 2:
      return f({item(0), item(1)});
    case 3:
      return f({item(0), item(1), item(2)});
    case 4:
      return f({item(0), item(1), item(2), item(3)});
    default:
      throw std::invalid_argument("the driver takes subscripts of one to four items");
  }
}

template <class T>
void add_subscripts(Ops<T>& ops) {
  using View = tl::detail::ViewItem;
  using Index = tl::detail::IndexItem<Device>;
  OP(subscript_view, with_items<View>(a[1], [&](std::initializer_list<View> items) { return Tensor<T>(x[items]); }));
  OP(subscript_copy, with_items<Index>(a[1], [&](std::initializer_list<Index> items) { return Tensor<T>(x[items]); }));
  OP(subscript_assign, with_items<View>(a[1], [&](std::initializer_list<View> items) {
       x[items] = a[2].tensor<T>();
       return x;
     }));
  OP(index_put, with_items<Index>(a[1], [&](std::initializer_list<Index> items) {
       return tl::index_put(x, items, a[2].tensor<T>(), {a[3].flag()});
     }));
}

template <class T>
void add_views(Ops<T>& ops) {
  OP(reshape, x.reshape(a[1].shape()));
  OP(flatten, x.flatten(a[1].whole, a[2].whole));
  OP(unsqueeze, x.unsqueeze(a[1].whole));
  OP(squeeze, x.squeeze(a[1].whole));
  OP(permute, x.permute(a[1].shape()));
  OP(transpose, x.transpose(a[1].whole, a[2].whole));
  OP(slice, x.slice(a[1].whole, a[2].whole, a[3].whole, a[4].whole));
  OP(select, x.select(a[1].whole, a[2].whole));
  OP(contiguous, x.contiguous());
  OP(clone, x.clone());
}

template <class T>
void add_copies(Ops<T>& ops) {
  OP(expand, tl::expand(x, a[1].shape()));
  OP(broadcast_to, tl::broadcast_to(x, a[1].shape()));
  OP(movedim, tl::movedim(x, a[1].axes(), a[2].axes()));
  OP(narrow, tl::narrow(x, a[1].whole, a[2].whole, a[3].whole));
  OP(unflatten, tl::unflatten(x, a[1].whole, a[2].shape()));
  OP(unfold, tl::unfold(x, a[1].whole, a[2].whole, a[3].whole));
  OP(split, tl::split(x, a[1].whole, a[2].whole));
  OP(split_with_sizes, tl::split_with_sizes(x, a[1].wholes(), a[2].whole));
  OP(chunk, tl::chunk(x, a[1].whole, a[2].whole));
  OP(unbind, tl::unbind(x, a[1].whole));
  OP(diagonal, tl::diagonal(x, a[1].whole, a[2].whole, a[3].whole));
  OP(diag_embed, tl::diag_embed(x, a[1].whole, a[2].whole, a[3].whole));
  OP(diag, tl::diag(x, a[1].whole));
  OP(meshgrid, tl::meshgrid(a[0].tensors<T>(), {a[1].choice<tl::MeshIndexing>()}));
  OP(cat, tl::cat(a[0].tensors<T>(), a[1].whole));
  OP(stack, tl::stack(a[0].tensors<T>(), a[1].whole));
  OP(pad, tl::pad(x, a[1].wholes(), {a[2].choice<tl::PadMode>(), a[3].number}));
  OP(flip, tl::flip(x, a[1].axes()));
  OP(roll, tl::roll(x, a[1].whole, a[2].whole));
  OP(repeat, tl::repeat(x, a[1].shape()));
  OP(tile, tl::tile(x, a[1].shape()));
  OP(repeat_interleave, tl::repeat_interleave(x, a[1].whole, a[2].whole));
  OP(tril, tl::tril(x, a[1].whole));
  OP(triu, tl::triu(x, a[1].whole));
  OP(cast, a[1].text == "bool" ? Value(tl::cast<bool>(x)) : Value(tl::cast<std::int64_t>(x)));
}

template <class T>
void add_creation(Ops<T>& ops) {
  OP(empty, tl::empty<T, Device>(a[0].shape()));
  OP(zeros, tl::zeros<T, Device>(a[0].shape()));
  OP(ones, tl::ones<T, Device>(a[0].shape()));
  OP(full, tl::full<T, Device>(a[0].shape(), a[1].number));
  OP(fill_, x.fill_(a[1].number));
  OP(zero_, x.zero_());
  UNARY(empty_like);
  UNARY(zeros_like);
  UNARY(ones_like);
  OP(full_like, tl::full_like(x, a[1].number));
  OP(arange, tl::arange<T, Device>(a[0].scalar<T>(), a[1].scalar<T>(), a[2].scalar<T>()));
  OP(eye, tl::eye<T, Device>(a[0].whole, a[1].whole));
  if constexpr (tl::is_floating<T>) {
    OP(linspace, tl::linspace<T, Device>(a[0].number, a[1].number, a[2].whole));
    OP(randn, tl::randn<T, Device>(a[0].shape()));
    UNARY(rand_like);
    UNARY(randn_like);
    UNARY(bernoulli);
    OP(normal, a[1].is_tensor() ? tl::normal(x, a[1].tensor<T>()) : tl::normal(x, a[1].number));
    OP(multinomial, tl::multinomial(x, a[1].whole, {a[2].flag()}));
  } else {
    OP(randint, tl::randint<T, Device>(a[0].whole, a[1].whole, a[2].shape()));
    OP(randint_like, tl::randint_like(x, a[1].whole, a[2].whole));
  }
}

template <class T>
void add_indexing(Ops<T>& ops) {
  add_subscripts(ops);
  OP(where, !x.defined()       ? tl::where(a[1].mask(), a[0].scalar<T>(), a[2].tensor<T>())
            : a[2].is_tensor() ? tl::where(a[1].mask(), x, a[2].tensor<T>())
                               : tl::where(a[1].mask(), x, a[2].scalar<T>()));
  OP(masked_fill, tl::masked_fill(x, a[1].mask(), a[2].scalar<T>()));
  OP(masked_select, tl::masked_select(x, a[1].mask()));
  OP(masked_scatter, tl::masked_scatter(x, a[1].mask(), a[2].tensor<T>()));
  OP(gather, tl::gather(x, a[1].whole, a[2].index()));
  OP(take_along_dim,
     a[2].is_none() ? tl::take_along_dim(x, a[1].index()) : tl::take_along_dim(x, a[1].index(), a[2].whole));
  OP(index_select, tl::index_select(x, a[1].whole, a[2].index()));
  OP(index_add, tl::index_add(x, a[1].whole, a[2].index(), a[3].tensor<T>()));
  OP(index_copy, tl::index_copy(x, a[1].whole, a[2].index(), a[3].tensor<T>()));
  OP(index_fill, a[3].is_tensor() ? tl::index_fill(x, a[1].whole, a[2].index(), a[3].tensor<T>())
                                  : tl::index_fill(x, a[1].whole, a[2].index(), a[3].scalar<T>()));
  OP(scatter, a[3].is_tensor() ? tl::scatter(x, a[1].whole, a[2].index(), a[3].tensor<T>())
                               : tl::scatter(x, a[1].whole, a[2].index(), a[3].scalar<T>()));
  OP(scatter_add, tl::scatter_add(x, a[1].whole, a[2].index(), a[3].tensor<T>()));
  OP(scatter_reduce, tl::scatter_reduce(x, a[1].whole, a[2].index(), a[3].tensor<T>(),
                                        a[4].choice<tl::ScatterReduction>(), {a[5].flag()}));
}

template <class T>
Value listed(const tl::UniqueResult<T, Device>& result) {
  return {result.values, result.inverse, result.counts};
}

template <class T>
void add_selection(Ops<T>& ops) {
  OP(sort, tl::sort(x, a[1].whole, {a[2].flag()}));
  OP(argsort, tl::argsort(x, a[1].whole, {a[2].flag()}));
  OP(topk, tl::topk(x, a[1].whole, a[2].whole, {a[3].flag()}));
  OP(kthvalue, tl::kthvalue(x, a[1].whole, a[2].whole, {a[3].flag()}));
  ALONG_AXIS(median);
  ALONG_AXIS(nanmedian);
  UNARY(nonzero);
  OP(unique, listed(tl::unique(x, {a[1].flag(), a[2].flag(), a[3].optional_whole()})));
  OP(unique_consecutive, listed(tl::unique_consecutive(x, {a[1].flag(), a[2].flag(), a[3].optional_whole()})));
  OP(bucketize, tl::bucketize(x, a[1].tensor<T>(), {a[2].flag()}));
  OP(searchsorted, !a[1].is_tensor() ? tl::searchsorted(x, a[1].scalar<T>(), {a[2].flag()})
                   : a[3].is_none()  ? tl::searchsorted(x, a[1].tensor<T>(), {a[2].flag()})
                                     : tl::searchsorted(x, a[1].tensor<T>(), a[3].index(), {a[2].flag()}));
  if constexpr (tl::is_floating<T>) {
    OP(quantile, [&](const auto& q) {
      const tl::QuantileOptions options{a[3].flag(), a[4].choice<tl::QuantileInterpolation>()};
      const auto along = [&](const auto& at) {
        return a[2].is_none() ? tl::quantile(x, at, options) : tl::quantile(x, at, a[2].whole, options);
      };
      return q.is_tensor() ? along(q.template tensor<T>()) : along(q.number);
    }(a[1]));
  } else {
    OP(one_hot, tl::one_hot(x, a[1].whole));
    OP(bincount, a[1].is_none() ? Value(tl::bincount(x, {a[2].whole}))
                                : Value(tl::bincount(x, a[1].tensor<double>(), {a[2].whole})));
  }
}

}  // namespace opinfo
