// The types in which torch does an element's arithmetic, and its sums.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/util/Half.h>

namespace at {

template <class T>
using opmath_type = ::tfk::aten::Conditional<::tfk::aten::kIsOneOf<T, Half, BFloat16>, float, T>;

template <class T, bool IsCuda>
using acc_type = ::tfk::aten::Conditional<
    ::tfk::aten::kIsIntegral<T> && !::tfk::aten::kSame<T, bool>, int64_t,
    ::tfk::aten::Conditional<
        ::tfk::aten::kSame<T, float> && !IsCuda, double,
        ::tfk::aten::Conditional<::tfk::aten::kSame<T, __half>, float, opmath_type<T>>>>;

}  // namespace at
