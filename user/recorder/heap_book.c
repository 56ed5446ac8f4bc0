// SPDX-License-Identifier: GPL-2.0-only
/* Each allocation and each free takes constant time. */
#include "recorder/heap_book.h"

static struct heap_account *prepare_change(struct heap_book *book, uint32_t index)
{
	struct heap_account *account = &book->accounts.items[index];

	account->at_peak = heap_book_at_peak(book, account);
	account->peaks_seen = book->peaks;
	return account;
}

void heap_book_remove(struct heap_book *book, uint64_t address)
{
	const uint32_t number = map_get(&book->block_numbers, address, 0);

	if (!number)
		return;

	struct heap_block *block = &book->blocks.items[number - 1];
	struct heap_account *account = prepare_change(book, block->account);

	account->live.bytes -= block->weight;
	account->live.count--;
	book->live_bytes -= block->weight;
	map_remove(&book->block_numbers, address, 0);
	block->account = book->spare_block;
	book->spare_block = number;
}

static struct error *find_account(struct heap_book *book, uint64_t key, uint64_t subkey,
				  uint32_t *index)
{
	uint32_t number = map_get(&book->account_numbers, key, subkey);

	if (!number) {
		TRY_ALLOC(book->accounts.count < UINT32_MAX &&
			  vector_push(&book->accounts,
				      (struct heap_account){ .key = key, .subkey = subkey }));
		TRY_ALLOC(map_put(&book->account_numbers, key, subkey,
				  number = book->accounts.count));
	}
	*index = number - 1;
	return NULL;
}

static struct error *add_block(struct heap_book *book, uint64_t address, struct heap_block block)
{
	if (!book->spare_block) {
		TRY_ALLOC(book->blocks.count < UINT32_MAX &&
			  vector_push(&book->blocks, (struct heap_block){ 0 }));
		book->spare_block = book->blocks.count;
	}
	TRY_ALLOC(map_put(&book->block_numbers, address, 0, book->spare_block));

	struct heap_block *spare = &book->blocks.items[book->spare_block - 1];

	book->spare_block = spare->account;
	*spare = block;
	return NULL;
}

struct error *heap_book_add(struct heap_book *book, uint64_t key, uint64_t subkey, uint64_t address,
			    uint64_t size, uint64_t weight)
{
	uint32_t index = 0;

	heap_book_remove(book, address);
	TRY(find_account(book, key, subkey, &index));
	TRY(add_block(book, address, (struct heap_block){ weight, index }));

	struct heap_account *account = prepare_change(book, index);

	if (!account->allocated.count++)
		TRY_ALLOC(vector_push(&book->active, index));
	account->allocated.bytes += weight;
	account->blocks += weight > size && size ? (double)weight / (double)size : 1;
	account->live.bytes += weight;
	account->live.count++;
	book->live_bytes += weight;
	if (book->live_bytes > book->peak_bytes) {
		book->peak_bytes = book->live_bytes;
		book->peaks++;
	}
	return NULL;
}

void heap_book_free(struct heap_book *book)
{
	vector_free(&book->accounts);
	vector_free(&book->active);
	vector_free(&book->blocks);
	map_free(&book->account_numbers);
	map_free(&book->block_numbers);
}
