// std::min, max and clamp for NVRTC.
#ifndef TFK_DEVICE_RTC_ALGORITHM_H_
#define TFK_DEVICE_RTC_ALGORITHM_H_

namespace std {

template <class T>
constexpr const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}

template <class T>
constexpr const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}

template <class T>
constexpr T min(initializer_list<T> values) {
  T least = *values.begin();
  for (const T& each : values) least = std::min(least, each);
  return least;
}

template <class T>
constexpr T max(initializer_list<T> values) {
  T most = *values.begin();
  for (const T& each : values) most = std::max(most, each);
  return most;
}

template <class T>
constexpr const T& clamp(const T& value, const T& low, const T& high) {
  return std::min(std::max(value, low), high);
}

}  // namespace std
#endif  // TFK_DEVICE_RTC_ALGORITHM_H_
