// SPDX-License-Identifier: GPL-2.0-only
// Deep inlining from the standard library, to compare with another symbolizer.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

int main(int count, char **words)
{
	std::vector<std::string> sorted(words, words + count);
	std::map<std::string, size_t> lengths;
	std::function<void(const std::string &)> add = [&](auto &word) {
		lengths[word] += word.size();
	};

	std::sort(sorted.begin(), sorted.end(), [](auto &a, auto &b) { return a > b; });
	std::for_each(sorted.begin(), sorted.end(), add);
	return lengths.size();
}
