// SPDX-License-Identifier: GPL-2.0-only
// Work for an interpreter's compiler, allocator, regular expressions, JSON codec and callbacks.
var seed = 1;

function random(limit) {
	seed = seed * 16807 % 2147483647;
	return seed % limit;
}

function tree(depth) {
	if (!depth)
		return { name: "leaf " + random(1000), energy: random(9973) / 10 };
	return { left: tree(depth - 1), right: tree(random(depth)) };
}

function formula(depth) {
	if (!depth)
		return String(1 + random(9));
	return "(" + formula(depth - 1) + "+-*"[random(3)] + formula(random(depth)) + ")";
}

function leaves(node) {
	return node.name ? [node] : leaves(node.left).concat(leaves(node.right));
}

for (var round = 0; round < 500; round++) {
	var text = JSON.stringify(tree(9)).replace(/leaf (\d+)/g, function (all, number) {
		return "cell " + (+number).toString(16);
	});
	leaves(JSON.parse(text))
		.sort(function (a, b) { return a.energy - b.energy; })
		.map(function (leaf) { return leaf.name + eval(formula(3)); })
		.join().toUpperCase().split(",");
}
