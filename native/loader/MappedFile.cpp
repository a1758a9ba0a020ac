// Maps a file so that no later write to it can be seen, or crash a reader.
//
// A lease makes the kernel tell us before anyone opens the file for writing, and makes them wait.
// A thread then puts a private copy in the mapping's place, and lets them go on.
#include "api/Api.h"

#include <cstring>
#include <fcntl.h>
#include <future>
#include <mutex>
#include <set>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

namespace mlirjit {

struct MappedFile::Leases {
  std::mutex mutex;
  std::set<MappedFile *> files;
  /// The thread that gets the signal; zero until it has started.
  pid_t watcher = 0;

  static Leases &all() {
    static Leases *leases = [] {
      pthread_atfork([] { all().mutex.lock(); }, [] { all().mutex.unlock(); },
                     [] { all().renewInChild(); });
      return new Leases;
    }();
    return *leases;
  }

  static int breakSignal() { return SIGRTMAX - 5; }

  static void *watch(void *started) {
    static_cast<std::promise<pid_t> *>(started)->set_value(syscall(SYS_gettid));
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, breakSignal());
    for (;;) {
      sigwaitinfo(&wanted, nullptr);
      std::lock_guard lock(all().mutex);
      for (MappedFile *file : all().files)
        if (file->lease >= 0 && fcntl(file->lease, F_GETLEASE) != F_RDLCK)
          makePrivate(*file);
    }
  }

  void startWatcher() {
    sigset_t blocked, before;
    sigfillset(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    std::promise<pid_t> started;
    if (pthread_create(&thread, nullptr, watch, &started) == 0) {
      pthread_detach(thread);
      watcher = started.get_future().get();
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  /// A new descriptor of the file that holds a lease, or -1.
  int take(int descriptor) {
    if (!watcher)
      startWatcher();
    std::string path = "/proc/self/fd/" + std::to_string(descriptor);
    int own = watcher ? open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    f_owner_ex owner{F_OWNER_TID, watcher};
    if (own >= 0 && (fcntl(own, F_SETOWN_EX, &owner) || fcntl(own, F_SETSIG, breakSignal()) ||
                     fcntl(own, F_SETLEASE, F_RDLCK)))
      close(std::exchange(own, -1));
    return own;
  }

  static void release(MappedFile &file) {
    if (file.lease < 0)
      return;
    fcntl(file.lease, F_SETLEASE, F_UNLCK);
    close(std::exchange(file.lease, -1));
  }

  static void makePrivate(MappedFile &file) {
    void *copy =
        mmap(nullptr, file.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
      return;
    std::memcpy(copy, file.data, file.size);
    mprotect(copy, file.size, PROT_READ);
    mremap(copy, file.size, file.size, MREMAP_MAYMOVE | MREMAP_FIXED, file.data);
    release(file);
  }

  /// The leases that a child inherits tell only its parent.
  void renewInChild() {
    watcher = 0;
    for (MappedFile *file : files) {
      if (file->lease < 0)
        continue;
      close(std::exchange(file->lease, take(file->lease)));
      if (file->lease < 0)
        makePrivate(*file);
    }
    mutex.unlock();
  }
};

bool MappedFile::map(int descriptor) {
  Leases &leases = Leases::all();
  std::lock_guard lock(leases.mutex);
  if ((lease = leases.take(descriptor)) < 0)
    return false;
  off_t length = lseek(lease, 0, SEEK_END);
  void *start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0);
  if (start == MAP_FAILED)
    return Leases::release(*this), false;
  data = static_cast<char *>(start), size = length;
  leases.files.insert(this);
  return true;
}

MappedFile::~MappedFile() {
  if (!data)
    return;
  Leases &leases = Leases::all();
  std::lock_guard lock(leases.mutex);
  leases.files.erase(this);
  munmap(data, size);
  Leases::release(*this);
}

} // namespace mlirjit
