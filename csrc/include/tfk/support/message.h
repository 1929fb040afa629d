// The bodies of tfk/detail/message.h.
#ifndef TFK_SUPPORT_MESSAGE_H_
#define TFK_SUPPORT_MESSAGE_H_

#include <tfk/detail/message.h>

namespace tfk::detail {

TFK_COLD inline Message::Message(const char* kind, const char* file, int line, bool log) noexcept
    : kind_(kind), file_(file), line_(line), log_(log) {}

TFK_COLD inline Message::~Message() {
  if (stream_) delete_stream_(stream_);
}

TFK_COLD inline Message& Message::operator<<(const char* text) noexcept {
  text_.Format("%s", text ? text : "(null)");
  return *this;
}

TFK_COLD inline Message& Message::Adopt(char* text) noexcept {
  text_.Format("%s", text);
  free(text);
  return *this;
}

TFK_COLD inline char* Message::Copy() const {
  size_t size = strlen(text_.c_str()) + 1;
  return static_cast<char*>(memcpy(Allocated(malloc(size)), text_.c_str(), size));
}

TFK_COLD inline void Message::Throw() const {
  // A failed check ends in ": ", ready for a message that may not come.
  const char* text = text_.c_str();
  size_t size = strlen(text);
  Text trimmed;
  trimmed.Append(text, size >= 2 && strcmp(text + size - 2, ": ") == 0 ? size - 2 : size);
  if (log_) fprintf(stderr, "%s:%d: %s: %s\n", file_, line_, kind_, trimmed.c_str());
  FailAt(kind_, trimmed.c_str(), file_, line_);
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_MESSAGE_H_
