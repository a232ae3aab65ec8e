// One SQLite file of the bank. See docs/tuning.md for its format.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tune/bank.h"

struct sqlite3;

namespace burnish {

// Why a file cannot be used just now. The message gives the cause and the cure.
class BankFault : public std::runtime_error {
 public:
  explicit BankFault(const std::string& message, bool damaged = false)
      : std::runtime_error(message), damaged_(damaged) {}

  // Whether the file is beyond repair, rather than out of reach or someone else's.
  bool damaged() const { return damaged_; }

 private:
  bool damaged_;
};

// An open file. All of this throws BankFault.
class BankFile {
 public:
  enum class Access : uint8_t {
    kRead,
    // These make the file, and hold its lock until commit(). Without one, nothing has changed.
    kWrite,
    kWriteUnsynced,  // Survives the end of the process, but not that of the machine.
  };

  struct Row {
    int64_t id = 0;
    std::optional<BankEntry> entry;  // Absent if it is damaged.
  };
  using Visitor = std::function<void(Row)>;

  BankFile(const std::string& path, Stage stage, Access access);

  void for_each(const Visitor& visitor);
  void for_each(int threads, std::string_view work, const Visitor& visitor);
  // At most one.
  void for_each(const Question& question, const Visitor& visitor);

  // In place of any entry for the same question.
  void put(const BankEntry& entry);
  void erase(int64_t id);
  void commit();

 private:
  void check_format(bool writable);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  Stage stage_;
  bool blank_ = false;  // It has no table yet.
};

}  // namespace burnish
