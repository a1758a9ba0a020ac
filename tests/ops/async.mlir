// tasks, groups and async functions
// f(3) == 36
async.func private @square(%x: i32) -> !async.value<i32> {
  %0 = arith.muli %x, %x : i32
  async.return %0 : i32
}
func.func @f(%x: i32) -> i32 {
  %c1 = arith.constant 1 : index
  %token, %twice = async.execute -> !async.value<i32> {
    %0 = arith.addi %x, %x : i32
    async.yield %0 : i32
  }
  %group = async.create_group %c1 : !async.group
  %rank = async.add_to_group %token, %group : !async.token
  async.await_all %group
  %six = async.await %twice : !async.value<i32>
  %square = async.call @square(%six) : (i32) -> !async.value<i32>
  %0 = async.await %square : !async.value<i32>
  return %0 : i32
}

// -----

// the runtime's values, tokens and groups
// f(3) == 3, False, True, True
func.func @f(%x: i32) -> (i32, i1, i1, i1) {
  %c1 = arith.constant 1 : index
  %value = async.runtime.create : !async.value<i32>
  async.runtime.store %x, %value : !async.value<i32>
  async.runtime.set_available %value : !async.value<i32>
  async.runtime.await %value : !async.value<i32>
  %0 = async.runtime.load %value : !async.value<i32>
  %1 = async.runtime.is_error %value : !async.value<i32>
  %token = async.runtime.create : !async.token
  %group = async.runtime.create_group %c1 : !async.group
  %rank = async.runtime.add_to_group %token, %group : !async.token
  async.runtime.set_error %token : !async.token
  async.runtime.await %group : !async.group
  %2 = async.runtime.is_error %group : !async.group
  %workers = async.runtime.num_worker_threads : index
  %3 = arith.cmpi sge, %workers, %c1 : index
  return %0, %1, %2, %3 : i32, i1, i1, i1
}

// -----

// references that the program counts itself
// f(3) == 3
func.func @f(%x: i32) -> i32 {
  %value = async.runtime.create : !async.value<i32>
  async.runtime.add_ref %value {count = 1} : !async.value<i32>
  async.runtime.store %x, %value : !async.value<i32>
  async.runtime.set_available %value : !async.value<i32>
  async.runtime.drop_ref %value {count = 1} : !async.value<i32>
  %0 = async.runtime.load %value : !async.value<i32>
  async.runtime.drop_ref %value {count = 1} : !async.value<i32>
  return %0 : i32
}

// -----

// a coroutine that moves to the pool, and then waits for a token
// f(3) == 6
func.func private @twice(%x: i32, %go: !async.token) -> !async.value<i32> {
  %value = async.runtime.create : !async.value<i32>
  %id = async.coro.id
  %handle = async.coro.begin %id
  %first = async.coro.save %handle
  async.runtime.resume %handle
  async.coro.suspend %first, ^suspend, ^wait, ^cleanup
^wait:
  %second = async.coro.save %handle
  async.runtime.await_and_resume %go, %handle : !async.token
  async.coro.suspend %second, ^suspend, ^work, ^cleanup
^work:
  %0 = arith.addi %x, %x : i32
  async.runtime.store %0, %value : !async.value<i32>
  async.runtime.set_available %value : !async.value<i32>
  cf.br ^cleanup
^cleanup:
  async.coro.free %id, %handle
  cf.br ^suspend
^suspend:
  async.coro.end %handle
  return %value : !async.value<i32>
}
func.func @f(%x: i32) -> i32 {
  %go = async.runtime.create : !async.token
  %value = call @twice(%x, %go) : (i32, !async.token) -> !async.value<i32>
  async.runtime.set_available %go : !async.token
  async.runtime.await %value : !async.value<i32>
  %0 = async.runtime.load %value : !async.value<i32>
  return %0 : i32
}
