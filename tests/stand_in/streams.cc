// The order of work: streams, events and graph captures.
#include <map>
#include <thread>

#include "machine.h"

namespace stand_in {

struct Capture {
  unsigned long long id;
  Stream* origin;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  Graph* graph;
  bool is_spoilt;
};

struct Stream {
  int gpu;
  bool is_legacy, is_blocking;
  std::deque<Work> queue;
  uint64_t done;
  std::shared_ptr<Capture> capture;
  std::set<size_t> nodes;  // Of the capture's graph: those that its next work follows.

  Point End() { return {this, done + queue.size()}; }
};

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

namespace {

// By handle; the default streams are under negative ones.
auto& streams = *new std::map<intptr_t, Stream>;

// A handle that was not made here stands for a stream that does not wait for the default one.
Stream& StreamOf(CUstream handle) {
  auto key = reinterpret_cast<intptr_t>(handle);
  int gpu = key > 2 ? key % kGpus : CurrentGpu();
  bool is_legacy = key < 2, is_per_thread = key == 2;
  if (key <= 2) key = -1 - 2 * gpu - is_per_thread;
  return streams.try_emplace(key, Stream{gpu, is_legacy, is_per_thread, {}, 0, {}, {}})
      .first->second;
}

[[noreturn]] void Spoil(Capture& capture, int status, const char* reason) {
  capture.is_spoilt = true;
  Forbid(status, reason);
}

Stream* BlockingCapture(const Stream& stream) {
  for (auto& [key, other] : streams) {
    if (stream.is_legacy && other.gpu == stream.gpu && other.is_blocking && other.capture) {
      return &other;
    }
  }
  return nullptr;
}

Stream& Use(CUstream handle) {
  Stream& stream = StreamOf(handle);
  if (Stream* captured = BlockingCapture(stream)) {
    Spoil(*captured->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
          "the default stream is used while a blocking stream is captured");
  }
  return stream;
}

void RunFirst(Stream& stream) {
  Work work = std::move(stream.queue.front());
  stream.queue.pop_front();
  ++stream.done;
  if (work.run) work.run();
}

void RunWhatMay() {
  for (bool ran = true; std::exchange(ran, false);) {
    for (auto& [key, stream] : streams) {
      while (!stream.queue.empty()) {
        bool waits = stream.queue.front().holds_back;
        for (Point point : stream.queue.front().after) waits |= point.stream->done < point.count;
        if (waits) break;
        RunFirst(stream), ran = true;
      }
    }
  }
}

void RunUpTo(Point end) {
  while (end.stream->done < end.count) {
    for (Point point : end.stream->queue.front().after) RunUpTo(point);
    RunFirst(*end.stream);
  }
}

bool Reached(Point point, bool wait) {
  CheckSafeDuringCaptures();
  if (wait) RunUpTo(point), RunWhatMay();
  return point.stream->done >= point.count;
}

void Append(Stream& stream, Work work) {
  for (auto& [key, other] : streams) {
    bool implied = stream.is_legacy ? other.is_blocking : stream.is_blocking && other.is_legacy;
    if (implied && other.gpu == stream.gpu) work.after.push_back(other.End());
  }
  stream.queue.push_back(std::move(work));
  RunWhatMay();
}

}  // namespace

CUstream NewStream(bool blocking) {
  static intptr_t next = 0x100000;
  intptr_t key = (next += 0x100) + CurrentGpu();
  streams[key] = {CurrentGpu(), false, blocking, {}, 0, {}, {}};
  return reinterpret_cast<CUstream>(key);
}

void Enqueue(CUstream handle, Work work) {
  Stream& stream = Use(handle);
  if (!stream.capture) return Append(stream, std::move(work));
  if (stream.capture->is_spoilt) throw Failure{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
  stream.nodes.insert(stream.capture->graph->size());
  stream.capture->graph->push_back(std::move(work));
}

void Record(Event& event, CUstream handle) {
  Stream& stream = Use(handle);
  if (stream.gpu != event.gpu) Forbid(CUDA_ERROR_INVALID_HANDLE, "the event is another GPU's");
  if (!stream.capture) Append(stream, {});
  event = {stream.End(), event.gpu, uintptr_t(handle), stream.capture, stream.nodes};
}

void WaitFor(CUstream handle, const Event& event) {
  Stream& stream = Use(handle);
  if (!event.point.stream) return;
  if (stream.capture && stream.capture != event.capture) {
    Spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
          "a captured stream waits for work outside its capture");
  }
  Log("'order', %lu, %lu, %d", event.handle, uintptr_t(handle), stream.gpu);
  if (!event.capture) return Append(stream, {{}, {}, false, {event.point}});
  if (stream.is_legacy || !event.capture->graph) {
    Spoil(*event.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "this stream cannot join a capture");
  }
  stream.capture = event.capture;
  stream.nodes.insert(event.nodes.begin(), event.nodes.end());
}

bool IsDone(CUstream handle, bool wait) {
  Stream& stream = Use(handle);
  if (stream.capture) {
    Spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is captured");
  }
  Append(stream, {});
  return Reached(stream.End(), wait);
}

bool IsDone(const Event& event, bool wait) {
  if (event.capture) Spoil(*event.capture, CUDA_ERROR_CAPTURED_EVENT, "the event is captured");
  return !event.point.stream || Reached(event.point, wait);
}

void FinishGpu() {
  int gpu = CurrentGpu();
  for (auto& [key, stream] : streams) {
    if (stream.gpu != gpu || !stream.capture) continue;
    Spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the GPU has a captured stream");
  }
  for (auto& [key, stream] : streams) {
    if (stream.gpu == gpu) RunUpTo(stream.End());
  }
  RunWhatMay();
}

bool IsInUse(const void* allocation) {
  for (auto& [key, stream] : streams) {
    for (const Work& work : stream.queue) {
      for (const void* address : work.touches) {
        if (uintptr_t(address) - uintptr_t(allocation) < SizeOf(allocation)) return true;
      }
    }
  }
  return false;
}

void BeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  static unsigned long long count;
  Stream& stream = StreamOf(handle);
  if (stream.is_legacy || stream.capture) {
    Forbid(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this stream cannot be captured");
  }
  stream.capture.reset(
      new Capture{++count, &stream, mode, std::this_thread::get_id(), new Graph, false});
}

Graph* EndCapture(CUstream handle) {
  Stream& origin = StreamOf(handle);
  std::shared_ptr<Capture> capture = origin.capture;
  if (!capture || capture->origin != &origin) {
    Forbid(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "no capture began on this stream");
  }
  Graph* graph = std::exchange(capture->graph, nullptr);
  bool is_joined = origin.nodes.size() == graph->size();
  for (auto& [key, stream] : streams) {
    if (stream.capture == capture) stream.capture = nullptr, stream.nodes.clear();
  }
  if (capture->is_spoilt) throw Failure{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
  if (!is_joined) Forbid(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a branch has not joined the origin");
  return graph;
}

CUstreamCaptureStatus CaptureStatus(CUstream handle, unsigned long long* id, Graph** graph) {
  Stream& stream = StreamOf(handle);
  if (BlockingCapture(stream)) throw Failure{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT};
  if (!stream.capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  if (id) *id = stream.capture->id;
  if (graph) *graph = stream.capture->graph;
  return stream.capture->is_spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

// The rule of cuThreadExchangeStreamCaptureMode.
void CheckSafeDuringCaptures() {
  if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (auto& [key, stream] : streams) {
    Capture* capture = stream.capture.get();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    bool binds_all =
        capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode == capture->mode;
    if (binds_all || capture->thread == std::this_thread::get_id()) {
      Spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this is unsafe during a capture");
    }
  }
}

extern "C" void stand_in_set_blocking(CUstream handle, bool blocking) {
  StreamOf(handle).is_blocking = blocking;
}

}  // namespace stand_in
