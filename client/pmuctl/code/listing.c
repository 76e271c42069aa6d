#include "client/pmuctl/code/listing.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "client/pmuctl/code/tool.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/text/format.h"

enum {
        MAX_SOURCE_BYTES = 256 << 20,
        TAB_WIDTH = 8,
};

/* A line or an instruction, before it is known whether it is shown. */
struct text_row {
        uint64_t number;
        /* May be NULL. */
        const char *text;
        /* The sum of its shares, and the line of the last. */
        struct code_share sum;
};

#define add_note(listing, ...) notes_add((struct notes *)(listing)->annotation, __VA_ARGS__)

static void row_add_share(struct text_row *row, const struct code_share *share)
{
        row->sum.file = share->file;
        row->sum.line = share->line;
        row->sum.samples += share->samples;
        row->sum.self_share += share->self_share;
        /* Under recursion a stack can pass through two calls on one line. */
        row->sum.total_share = MIN(row->sum.total_share + share->total_share, 1);
}

static struct json_text *new_text_without_tabs(const char *text)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };

        for (; *text && !string_equal(text, "\r"); text++)
                if (*text == '\t')
                        buffer_add_format(&plain, "%*s", (int)(TAB_WIDTH - plain.size % TAB_WIDTH),
                                          "");
                else
                        buffer_add(&plain, text, 1);

        CLEANUP(free) char *printable = string_printable(plain.data);
        return json_new_text(printable);
}

static struct listed_row *listed_row_new(const struct text_row *row, bool is_instruction)
{
        struct listed_row *listed = object_new();

        if (is_instruction) {
                field_set_text(listed, address, figure("0x%" PRIx64, row->number).text);
                field_set_text(listed, file, row->sum.file);
        }
        if (!is_instruction || row->sum.file)
                field_set_number(listed, line, is_instruction ? row->sum.line : row->number);
        field_set(listed, text, row->text ? new_text_without_tabs(row->text) : NULL);
        field_set_number(listed, samples, row->sum.samples);
        field_set_real(listed, self_share, row->sum.self_share);
        field_set_real(listed, total_share, row->sum.total_share);
        return listed;
}

/* Without a file, the rows are instructions. */
static void add_part(struct listing *listing, const char *file, const struct text_row *rows,
                     size_t n_rows)
{
        struct listed_part *part = object_new();
        size_t end = 0;

        field_set_text(part, symbol, listing->symbol);
        field_set_text(part, object, listing->object.path);
        field_set(part, build_id, json_new_text(listing->object.build_id));
        field_set(part, file, json_new_text(file));
        field_append(listing->annotation, parts, part);

        for (size_t hot = 0; hot < n_rows; hot++) {
                if (!(rows[hot].sum.total_share > 0))
                        continue;

                size_t last = MIN(add_saturating(hot, listing->context), n_rows - 1);
                for (size_t i = MAX(end, hot - MIN(hot, listing->context)); i <= last; end = ++i) {
                        struct listed_row *listed = listed_row_new(&rows[i], !file);

                        if (end > 0 && i > end)
                                field_set_flag(listed, after_gap, true);
                        field_append(part, rows, listed);
                }
        }
}

static int read_source(struct buffer *text, const char *path)
{
        struct stat status;

        if (stat(path, &status) < 0)
                return -errno;
        if (!S_ISREG(status.st_mode))
                return -EINVAL;

        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        return fd < 0 ? -errno : buffer_add_file(text, fd, MAX_SOURCE_BYTES);
}

/* The longest end of the path that is in the directory, or else the path. The caller frees it. */
static char *locate_source(const char *directory, const char *path)
{
        for (const char *end = path; directory && end; end = strchr(end + 1, '/')) {
                char *moved = string_format("%s/%s", directory, end + (end[0] == '/'));

                if (access(moved, F_OK) == 0)
                        return moved;
                free(moved);
        }
        return allocated(strdup(path));
}

static bool is_newer_than_program(const struct listing *listing, const char *path)
{
        struct stat source, program;

        return stat(path, &source) == 0 && stat(listing->object.path, &program) == 0 &&
               source.st_mtime > program.st_mtime;
}

static void load_source(struct listing *listing, const char *file, struct buffer *text)
{
        CLEANUP(free) char *path = locate_source(listing->source_directory, file);

        int r = read_source(text, path);
        if (r == 0 && file_changed_us(path) > listing->object.started_us)
                add_note(listing, "%s has changed since the run began, so its lines may have moved",
                         path);
        else if (r == 0 && is_newer_than_program(listing, path))
                add_note(listing, "%s is newer than %s, so its lines may have moved", path,
                         listing->object.path);
        if (r == 0)
                return;

        buffer_clear(text);
        CLEANUP(free)
        char *fetched = debug_files_fetch_source(listing->files, listing->object.build_id, file);
        if (!fetched || read_source(text, fetched) < 0)
                add_note(listing, "cannot read %s: %s; --source-dir says where it is", path,
                         strerror(-r));
}

/* The shares are of one file, by line. */
static void add_file(struct listing *listing, const struct code_share *shares, size_t n_shares)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        CLEANUP(free) struct text_row *rows = NULL;
        size_t n_rows = 0;

        load_source(listing, shares[0].file, &text);
        char *rest = text.size > 0 && strncmp(text.data, "\xef\xbb\xbf", 3) == 0 ? text.data + 3
                                                                                 : text.data;

        /* The compiler gives line 0 to code that is of no one line. */
        if (shares[0].line == 0)
                allocated(ARRAY_APPEND(rows, n_rows))->text = "[no line]";
        for (uint64_t number = 1; rest && rest[0]; number++)
                *allocated(ARRAY_APPEND(rows, n_rows)) =
                        (struct text_row){ number, strsep(&rest, "\n") };

        for (size_t i = 0, at = 0; i < n_shares; i++) {
                while (at < n_rows && rows[at].number < shares[i].line)
                        at++;
                if (at == n_rows)
                        allocated(ARRAY_APPEND(rows, n_rows))->number = shares[i].line;
                row_add_share(&rows[at], &shares[i]);
        }
        if (text.size > 0 && !rows[n_rows - 1].text)
                add_note(listing, "%s is shorter than the file that was compiled", shares[0].file);
        add_part(listing, shares[0].file, rows, n_rows);
}

static int compare_lines(const void *a, const void *b)
{
        const struct code_share *x = a, *y = b;

        return strcmp(x->file ?: "", y->file ?: "") ?: (x->line > y->line) - (x->line < y->line);
}

void listing_add_source(struct listing *listing)
{
        const struct code_share *shares = listing->shares;

        qsort(listing->shares, listing->n_shares, sizeof(*shares), compare_lines);
        for (size_t first = 0, end = 0; first < listing->n_shares; first = end) {
                while (end < listing->n_shares &&
                       string_equal(shares[end].file, shares[first].file))
                        end++;
                if (shares[first].file)
                        add_file(listing, shares + first, end - first);
                else
                        add_note(listing, "%zu place%s of %s in %s %s no line", end, plural(end),
                                 listing->symbol, listing->object.path, end == 1 ? "has" : "have");
        }
}

/* Of objdump's lines, "  ADDRESS:<tab>TEXT". */
static size_t parse_instructions(char *text, struct text_row **ret)
{
        size_t n_rows = 0;

        for (char *line; (line = strsep(&text, "\n"));) {
                char *rest;
                uint64_t address = strtoull(line, &rest, 16);

                if (rest > line && strncmp(rest, ":\t", 2) == 0)
                        *allocated(ARRAY_APPEND(*ret, n_rows)) =
                                (struct text_row){ address, rest + 2 };
        }
        return n_rows;
}

/* The shares are within the function, by offset. */
static int add_function(struct listing *listing, const struct object_code *code,
                        const struct symbol *function, const struct code_share *shares,
                        size_t n_shares, struct error *err)
{
        uint64_t start = object_code_address(code, function->start);
        struct figure from = figure("--start-address=0x%" PRIx64, start);
        struct figure to =
                figure("--stop-address=0x%" PRIx64, start + function->end - function->start);
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        CLEANUP(free) struct text_row *rows = NULL;

        int r = tool_run((const char *[]){ "objdump", "--disassemble", "--demangle",
                                           "--no-show-raw-insn", from.text, to.text, "--",
                                           code->program.path, NULL },
                         &text, err);
        if (r < 0) {
                error_hint(err, "--asm needs the objdump of binutils, for that file's processor.");
                return r;
        }

        size_t n_rows = parse_instructions(text.data, &rows);
        if (n_rows == 0)
                return error_set(err, ERROR_INTERNAL, "objdump gave no instructions for %s",
                                 listing->symbol);
        for (size_t i = 0, at = 0; i < n_shares; i++) {
                while (at + 1 < n_rows &&
                       rows[at + 1].number <= start + shares[i].offset - function->start)
                        at++;
                row_add_share(&rows[at], &shares[i]);
        }
        add_part(listing, NULL, rows, n_rows);
        return 0;
}

static int compare_offsets(const void *a, const void *b)
{
        const struct code_share *x = a, *y = b;

        return (x->offset > y->offset) - (x->offset < y->offset);
}

static int refuse_program(const struct sampled_object *object, struct error *err)
{
        if (object->path[0] != '/')
                return error_set(err, ERROR_NOT_FOUND, "the code of %s is in no file",
                                 object->path);

        error_hint(err, "Give the file that was run with --debug%s%s.",
                   object->build_id ? "; its build id is " : "", object->build_id ?: "");
        if (access(object->path, R_OK) < 0)
                return error_set(err, ERROR_NOT_FOUND, "cannot read %s: %m", object->path);
        return error_set(err, ERROR_NOT_FOUND, "%s has changed since the run began", object->path);
}

int listing_add_instructions(struct listing *listing, struct error *err)
{
        CLEANUP(object_code_clear) struct object_code code = { 0 };
        const struct code_share *shares = listing->shares;
        int r = 0;

        if (listing->object.path[0] == '/')
                object_code_find_program(&code, listing->files, &listing->object);
        if (!code.program.path)
                return refuse_program(&listing->object, err);
        object_code_find_debug_info(&code, listing->files, &listing->object);

        qsort(listing->shares, listing->n_shares, sizeof(*shares), compare_offsets);
        for (size_t first = 0, end = 0; first < listing->n_shares && r == 0; first = end) {
                struct symbol function;

                if (!symtab_find(&code.image.symtab, shares[first].offset, &function))
                        return error_set(err, ERROR_NOT_FOUND, "%s does not say where %s begins",
                                         code.program.path, listing->symbol);
                while (end < listing->n_shares && shares[end].offset < function.end)
                        end++;
                r = add_function(listing, &code, &function, shares + first, end - first, err);
        }
        return r;
}
