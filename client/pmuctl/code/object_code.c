#include "client/pmuctl/code/object_code.h"

#include <sys/stat.h>

#include "client/pmuctl/base/memory.h"

struct search {
        struct object_code *code;
        const struct sampled_object *object;
};

static void found_file_clear(struct found_file *found)
{
        elf_file_clear(&found->file);
        free(steal(found->path));
}

void object_code_clear(struct object_code *code)
{
        debug_info_free(steal(code->info));
        image_clear(&code->image);
        found_file_clear(&code->program);
        found_file_clear(&code->debug);
        found_file_clear(&code->linked);
}

int64_t file_changed_us(const char *path)
{
        struct stat status;

        return stat(path, &status) < 0
                       ? 0
                       : status.st_ctim.tv_sec * US_PER_S + status.st_ctim.tv_nsec / 1000;
}

static bool keep_if(struct found_file *found, const char *path, bool is_right)
{
        if (is_right)
                found->path = allocated(strdup(path));
        else
                found_file_clear(found);
        return is_right;
}

static bool has_code(Elf *elf)
{
        size_t n_sections = 0;

        return elf_find_section(elf, ".text", &(GElf_Shdr){ 0 }) ||
               (elf_getshdrnum(elf, &n_sections) == 0 && n_sections == 0);
}

static bool take_program(void *context, const char *path)
{
        const struct search *search = context;
        const struct sampled_object *object = search->object;
        struct elf_file *file = &search->code->program.file;

        return keep_if(&search->code->program, path,
                       elf_file_open_path(file, path) == 0 && has_code(file->elf) &&
                               (object->build_id ? string_equal(build_id_of(file->elf).text,
                                                                object->build_id)
                                                 : file_changed_us(path) <= object->started_us) &&
                               image_read_elf(&search->code->image, file->elf) == 0);
}

void object_code_find_program(struct object_code *code, struct debug_files *files,
                              const struct sampled_object *object)
{
        struct search search = { code, object };

        if (!take_program(&search, object->path) && object->build_id)
                debug_files_offer(files, WANT_PROGRAM, object->build_id, NULL, take_program,
                                  &search);
}

/*
 * A debug file has the addresses of the code, and not its offsets. Where there is one segment of
 * code and it is as large as what was mapped, those are the mapping's.
 */
static bool place_by_mapping(struct image *image, Elf *elf, const struct sampled_object *object)
{
        uint64_t page = (uint64_t)getpagesize();
        GElf_Phdr header, code = { 0 };
        size_t n_segments = 0;

        for (int i = 0; i < UINT16_MAX && gelf_getphdr(elf, i, &header); i++) {
                if (header.p_type == PT_LOAD && header.p_flags & PF_X) {
                        code = header;
                        n_segments++;
                }
        }
        if (n_segments != 1 ||
            roundup(code.p_vaddr % page + code.p_memsz, page) != object->end - object->start)
                return false;

        image_clear(image);
        image->is_stripped = true;
        image->build_id_size = elf_read_build_id(elf, image->build_id);
        *allocated(ARRAY_APPEND(image->segments.all, image->segments.n)) =
                (struct segment){ code.p_vaddr, object->start + code.p_vaddr % page, code.p_memsz };
        return true;
}

static bool take_debug_file(void *context, const char *path)
{
        const struct search *search = context;
        struct object_code *code = search->code;
        struct elf_file *file = &code->debug.file;

        bool is_right = elf_file_open_path(file, path) == 0 &&
                        (code->program.path ||
                         (string_equal(build_id_of(file->elf).text, search->object->build_id) &&
                          place_by_mapping(&code->image, file->elf, search->object)));
        int r = is_right ? image_read_debug_file(&code->image, file->elf) : -ESTALE;

        /* One that has only symbols has given them, and the search goes on. */
        return keep_if(&code->debug, path, r != -ESTALE && elf_has_lines(file->elf));
}

static bool take_linked(void *context, const char *path)
{
        struct object_code *code = context;
        struct elf_file *file = &code->linked.file;

        return keep_if(&code->linked, path,
                       elf_file_open_path(file, path) == 0 &&
                               debug_info_add_linked(code->info, file->elf) == 0);
}

/* The caller frees it. */
static char *path_beside(const char *path, const char *name)
{
        return string_format("%.*s%s", name[0] == '/' ? 0 : (int)(basename(path) - path), path,
                             name);
}

static void find_debug_file(struct search *search, struct debug_files *files)
{
        const char *link = search->code->image.debug_link;
        CLEANUP(free) char *beside = link ? path_beside(search->object->path, link) : NULL;

        if (!beside || !take_debug_file(search, beside))
                debug_files_offer(files, WANT_DEBUG_FILE, search->object->build_id, link,
                                  take_debug_file, search);
}

void object_code_find_debug_info(struct object_code *code, struct debug_files *files,
                                 const struct sampled_object *object)
{
        if (!code->program.path || !elf_has_lines(code->program.file.elf))
                find_debug_file(&(struct search){ code, object }, files);

        const struct found_file *found = code->debug.path ? &code->debug : &code->program;
        if (!found->path || debug_info_new(&code->info, found->file.elf) < 0)
                return;

        struct debug_link link = debug_info_link(code->info);
        CLEANUP(free) char *path = link.path ? path_beside(found->path, link.path) : NULL;
        if (path && !take_linked(code, path))
                debug_files_offer(files, WANT_DEBUG_FILE,
                                  build_id_format(link.build_id, link.build_id_size).text, NULL,
                                  take_linked, code);
}

uint64_t object_code_address(const struct object_code *code, uint64_t offset)
{
        const struct segment *segment = segments_at_offset(&code->image.segments, offset);

        return segment ? offset - segment->offset + segment->address : 0;
}
