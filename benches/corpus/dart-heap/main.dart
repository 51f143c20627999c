// A large heap that lives long: a store of a million objects, which a stream of requests reads and slowly rewrites.
// Old objects keep getting young ones, and a little of the old heap dies at each step.
// It prints only integers, so that it needs little of JavaScript.
import 'dart:typed_data';

var seed = 88172645463325252;

int next(int bound) {
  seed ^= seed << 13;
  seed ^= seed >>> 7;
  seed ^= seed << 17;
  return (seed >>> 20) % bound;
}

class Order {
  final int amount;
  final Uint8List note;
  Order? earlier;
  Order(this.amount, this.earlier) : note = Uint8List(8 + amount % 40)..[0] = amount;
}

class Account {
  final int id;
  final List<Account> friends = [];
  Order? latest;
  Account(this.id);

  /// Keeps the newest three orders.
  void order(int amount) {
    latest = Order(amount, latest);
    latest!.earlier?.earlier?.earlier = null;
  }

  Iterable<Order> get orders sync* {
    for (var order = latest; order != null; order = order.earlier) {
      yield order;
    }
  }

  int get spent => orders.fold(0, (sum, order) => sum + order.amount + order.note[0]);
}

/// A persistent search tree, so a change copies a path of old nodes.
class Index {
  final int key, value;
  final Index? left, right;
  Index(this.key, this.value, this.left, this.right);

  static Index put(Index? node, int key, int value) {
    if (node == null) return Index(key, value, null, null);
    if (key < node.key) return Index(node.key, node.value, put(node.left, key, value), node.right);
    if (key > node.key) return Index(node.key, node.value, node.left, put(node.right, key, value));
    return Index(key, value, node.left, node.right);
  }

  int get total => value + (left?.total ?? 0) + (right?.total ?? 0);
}

const accountCount = 100000;
const requests = 120000;

void main() {
  final accounts = {for (var id = 0; id < accountCount; id++) id: Account(id)};
  Account anyone() => accounts[next(accountCount)]!;
  for (final account in accounts.values) {
    for (var i = 0; i < 3; i++) {
      account.friends.add(anyone());
      account.order(next(1000));
    }
  }

  // The last few versions of the index stay alive, as a database's snapshots do.
  final snapshots = List<Index?>.filled(16, null);
  Index? index;
  var digest = 0;
  for (var request = 0; request < requests; request++) {
    final account = anyone();
    switch (next(4)) {
      case 0:
        account.order(next(1000));
      case 1:
        account.friends[next(3)] = anyone();
      case 2:
        index = Index.put(index, account.id, account.spent);
      default:
        final spending = account.friends.map((friend) => friend.spent).toList()..sort();
        digest = (digest * 31 + spending.last) % 1000000007;
    }
    if (request % 5000 == 0) snapshots[request ~/ 5000 % snapshots.length] = index;
  }
  print(digest);
  print(snapshots.fold<int>(0, (sum, snapshot) => sum + (snapshot?.total ?? 0)));
  print(accounts.values.fold<int>(0, (sum, account) => sum + account.spent));
}
