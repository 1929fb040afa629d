// The `<< message` of the check macros, without <sstream>.
//
// Common operands are formatted here. At the first operand that needs a real std::ostream (a
// manipulator, or a type with its own operator<<), the rest of the statement goes on with one.
#ifndef TFK_DETAIL_MESSAGE_H_
#define TFK_DETAIL_MESSAGE_H_

#include <tfk/detail/failure.h>

#include <iosfwd>

namespace tfk::detail {

// Types of ours say how they print with `void PrintTo(Text&) const`.
template <class T, class = void>
inline constexpr bool kPrintsItself = false;
template <class T>
inline constexpr bool kPrintsItself<T, Void<decltype(&T::PrintTo)>> = true;

template <class T, class = void>
inline constexpr bool kHasStreamOperator = false;
template <class T>
inline constexpr bool kHasStreamOperator<
    T, Void<decltype(operator<<(Declval<std::ostream&>(), Declval<const T&>()))>> = true;

template <class T>
constexpr bool PrintsWithoutStream() {
  if constexpr (__is_enum(T) || kSame<T, DLDevice>) {
    return !kHasStreamOperator<T>;
  } else {
    return kIsArithmetic<T> || kIsPointer<T> || kIsNull<T> || CArray<T>::kRank ||
           kSame<T, DLDataType> || kIsStringLike<T> || kPrintsItself<T>;
  }
}

template <class T, class = void>
inline constexpr bool kConvertsToNumber = false;
template <class T>
inline constexpr bool kConvertsToNumber<T, Void<decltype(+Declval<const T&>())>> =
    __is_class(T) && kIsArithmetic<decltype(+Declval<const T&>())>;

// Asked first, and cheap to answer: each length of string literal is a type of its own.
template <class T>
inline constexpr bool kIsCText = false;
template <size_t N>
inline constexpr bool kIsCText<char[N]> = true;
template <>
inline constexpr bool kIsCText<char*> = true;
template <>
inline constexpr bool kIsCText<const char*> = true;

class Message;

template <class Char>
struct MessageStream : std::basic_streambuf<Char>, std::basic_ostream<Char> {
  MessageStream(Message& message, Text& text)
      : std::basic_ostream<Char>(this), message(message), text(text) {}

  int overflow(int character) override {
    char byte = static_cast<char>(character);
    text.Append(&byte, character >= 0);
    return 0;
  }

  Message& message;
  Text& text;
};

class Message {
 public:
  Message(const char* kind, const char* file, int line, bool log = false) noexcept;
  Message(const Message&) = delete;
  ~Message();

  Message& operator<<(const char* text) noexcept;

  template <
      class T, Require<!kIsCText<T>> = 0,
      Require<PrintsWithoutStream<T>() || (kConvertsToNumber<T> && !kHasStreamOperator<T>)> = 0>
  TFK_COLD Message& operator<<(const T& value) {
    if constexpr (kSame<T, char>) {
      text_.Append(&value, 1);
    } else if constexpr (kIsFloatingPoint<T>) {
      text_.Format("%g", static_cast<double>(value));
    } else if constexpr (kIsOneOf<T, unsigned long, unsigned long long>) {
      text_.Format("%lu", static_cast<unsigned long>(value));
    } else if constexpr (kIsIntegral<T> || __is_enum(T)) {
      text_.Format("%ld", static_cast<long>(value));
    } else if constexpr (kPrintsItself<T>) {
      value.PrintTo(text_);
    } else if constexpr (kIsStringLike<T>) {
      text_.Append(value.data(), value.size());
    } else if constexpr (kSame<T, DLDataType> || kSame<T, DLDevice>) {
      text_.Format("%s", NameOf(value).text);
    } else if constexpr (__is_class(T)) {
      *this << +value;
    } else {
      text_.Format("%p", (const void*)value);
    }
    return *this;
  }

  template <class T, Require<!kIsCText<T>> = 0,
            Require<!PrintsWithoutStream<T>() && kHasStreamOperator<T>> = 0>
  std::ostream& operator<<(const T& value) {
    return Stream<Conditional<kNever<T>, T, char>>() << value;
  }
  template <class Char = char>
  std::ostream& operator<<(std::ostream& (*manipulator)(std::ostream&)) {
    return Stream<Char>() << manipulator;
  }
  template <class Char = char>
  std::ostream& operator<<(std::ios_base& (*manipulator)(std::ios_base&)) {
    return Stream<Char>() << manipulator;
  }

  // For an operator<< that only the place of the check can see.
  template <class Char>
  operator std::basic_ostream<Char>&() {
    return Stream<Char>();
  }

  // Takes over the result of `Copy`.
  Message& Adopt(char* text) noexcept;
  char* Copy() const;

  [[noreturn]] void Throw() const;

 private:
  template <class Char>
  std::basic_ostream<Char>& Stream() {
    if (!stream_) {
      stream_ = new MessageStream<Char>(*this, text_);
      delete_stream_ = [](void* stream) { delete static_cast<MessageStream<Char>*>(stream); };
    }
    return *static_cast<MessageStream<Char>*>(stream_);
  }

  Text text_;
  const char *kind_, *file_;
  int line_;
  bool log_;
  void* stream_ = nullptr;
  void (*delete_stream_)(void*) = nullptr;
};

// `Thrower() & message << a << b` throws once the whole message is there, as & binds looser.
struct Thrower {
  [[noreturn]] TFK_ALWAYS_INLINE void operator&(const Message& message) const { message.Throw(); }

  template <class Char>
  [[noreturn]] void operator&(std::basic_ostream<Char>& stream) const {
    static_cast<MessageStream<Char>&>(stream).message.Throw();
    __builtin_unreachable();
  }
};

}  // namespace tfk::detail

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/message.h>
#endif
#endif  // TFK_DETAIL_MESSAGE_H_
