#include "client/query/row_search.h"

struct row_index {
    struct search_shape shape;
    size_t count;
    const int64_t *order_by[SEARCH_MAX_KEYS + 1]; // the keys, and then the start
    int order_count;
    const int64_t *ends;
    bool was_searched;
    size_t *rows; // sorted; NULL until they are
    // A binary tree of the latest end under each node. The root is 1, and sorted row i is `leaves` + i.
    int64_t *latest_ends;
    size_t leaves;
};

struct row_index *row_index_new(const struct stored_table *table, struct search_shape shape)
{
    const struct stored_column *columns = table->columns.items;
    struct row_index *index = NEW_WITH(struct row_index, shape, .count = table->count);
    for (int i = 0; i < shape.key_count; i++)
        index->order_by[index->order_count++] = columns[shape.keys[i]].cells;
    if (shape.by_start)
        index->order_by[index->order_count++] = columns[table->start_column].cells;
    index->ends = shape.by_end ? columns[table->end_column].cells : NULL;
    return index;
}

bool row_index_has_shape(const struct row_index *index, const struct search_shape *shape)
{
    return memcmp(&index->shape, shape, sizeof *shape) == 0;
}

void row_index_free(struct row_index *index)
{
    free(index->rows);
    free(index->latest_ends);
    free(index);
}

// ---- Sorting ----

static bool is_before(const struct row_index *index, size_t a, size_t b)
{
    for (int i = 0; i < index->order_count; i++)
        if (index->order_by[i][a] != index->order_by[i][b])
            return index->order_by[i][a] < index->order_by[i][b];
    return false;
}

static size_t end_of_run(const struct row_index *index, size_t start)
{
    size_t end = MIN(start + 1, index->count);
    while (end < index->count && !is_before(index, index->rows[end], index->rows[end - 1]))
        end++;
    return end;
}

// Merges the runs that are already in order, since most tables have one, or one for each thread.
static void sort_rows(struct row_index *index)
{
    size_t count = index->count, *merged = xcalloc(count + 1, sizeof *merged);
    index->rows = xcalloc(count + 1, sizeof *index->rows);
    for (size_t i = 0; i < count; i++)
        index->rows[i] = i;
    while (end_of_run(index, 0) < count) {
        size_t *rows = index->rows;
        for (size_t place = 0; place < count;) {
            size_t left = place, middle = end_of_run(index, left), right = middle,
                   end = end_of_run(index, right);
            while (place < end) {
                bool takes_right =
                    left == middle || (right < end && is_before(index, rows[right], rows[left]));
                merged[place++] = rows[takes_right ? right++ : left++];
            }
        }
        index->rows = merged;
        merged = rows;
    }
    free(merged);
}

static void build_tree(struct row_index *index)
{
    for (index->leaves = 1; index->leaves < index->count;)
        index->leaves *= 2;
    int64_t *tree = index->latest_ends = xcalloc(2 * index->leaves, sizeof *tree);
    for (size_t i = 0; i < index->leaves; i++)
        tree[index->leaves + i] = i < index->count ? index->ends[index->rows[i]] : NULL_CELL;
    for (size_t node = index->leaves - 1; node > 0; node--)
        tree[node] = MAX(tree[2 * node], tree[2 * node + 1]);
}

// ---- Searching ----

// Below 0 if the row sorts before all that the keys and the start allow, and above 0 if after.
static int compare_with_terms(const struct row_index *index, size_t row, const struct search_terms *terms)
{
    int keys = index->shape.key_count;
    for (int i = 0; i < keys; i++)
        if (index->order_by[i][row] != terms->keys[i])
            return COMPARE(index->order_by[i][row], terms->keys[i]);
    if (!index->shape.by_start)
        return 0;
    int64_t start = index->order_by[keys][row];
    return start < terms->least_start ? -1 : start > terms->most_start;
}

// The first place from `low` on whose row compares as at least `least`.
static size_t first_at_least(const struct row_index *index, const struct search_terms *terms, size_t low,
                             int least)
{
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_with_terms(index, index->rows[middle], terms) < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The first place from this one on whose row ends late enough, or the count.
static size_t first_ending_from(const struct row_index *index, size_t place, int64_t least_end)
{
    const int64_t *tree = index->latest_ends;
    size_t node = index->leaves + place;
    while (tree[node] < least_end) {
        while (node % 2)
            node /= 2;
        if (!node)
            return index->count;
        node++;
    }
    while (node < index->leaves)
        node = 2 * node + (tree[2 * node] < least_end);
    return node - index->leaves;
}

struct row_search row_search_begin(struct row_index *index, const struct search_terms *terms)
{
    if (index->was_searched && index->order_count && !index->rows) {
        sort_rows(index);
        if (index->ends)
            build_tree(index);
    }
    index->was_searched = true;
    if (!index->rows)
        return (struct row_search){index, *terms, false, 0, index->count};
    size_t first = first_at_least(index, terms, 0, 0);
    return (struct row_search){index, *terms, true, first, first_at_least(index, terms, first, 1)};
}

bool row_search_next(struct row_search *search, size_t *row)
{
    const struct row_index *index = search->index;
    if (!search->is_sorted) {
        while (search->next < search->end) {
            *row = search->next++;
            if (compare_with_terms(index, *row, &search->terms) == 0 &&
                (!index->ends || index->ends[*row] >= search->terms.least_end))
                return true;
        }
        return false;
    }
    if (index->ends && search->next < search->end)
        search->next = first_ending_from(index, search->next, search->terms.least_end);
    if (search->next >= search->end)
        return false;
    *row = index->rows[search->next++];
    return true;
}
