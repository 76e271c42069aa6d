#include "daemon/sampling/symbols/child/elf_file.h"

#include <elfutils/libdwelf.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int segments_read(struct segments *segments, Elf *elf)
{
        size_t n_headers;
        GElf_Phdr header;

        if (elf_getphdrnum(elf, &n_headers) < 0)
                return -ENOEXEC;

        for (int i = 0; (size_t)i < MIN(n_headers, UINT16_MAX) && gelf_getphdr(elf, i, &header);
             i++) {
                if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
                        continue;

                struct segment *segment = ARRAY_APPEND(segments->all, segments->n);
                if (!segment)
                        return -ENOMEM;
                *segment = (struct segment){ header.p_vaddr, header.p_offset, header.p_filesz };
        }
        return 0;
}

const struct segment *segments_at_address(const struct segments *segments, uint64_t address)
{
        for (size_t i = 0; i < segments->n; i++)
                if (address - segments->all[i].address < segments->all[i].size)
                        return &segments->all[i];
        return NULL;
}

const struct segment *segments_at_offset(const struct segments *segments, uint64_t offset)
{
        for (size_t i = 0; i < segments->n; i++)
                if (offset - segments->all[i].offset < segments->all[i].size)
                        return &segments->all[i];
        return NULL;
}

/* libelf rewrites the header of a section that it decompresses. */
static void unlock_section_headers(const struct mapped *mapped)
{
        const Elf64_Ehdr *header = mapped->data;

        if (mapped->size < sizeof(*header) || header->e_shoff >= mapped->size)
                return;

        size_t start = header->e_shoff - header->e_shoff % (size_t)getpagesize();
        size_t end = MIN(header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr), mapped->size);
        mprotect((char *)mapped->data + start, end - start, PROT_READ | PROT_WRITE);
}

int mapped_open(struct mapped *mapped, int fd)
{
        struct stat file;

        /* The C library would use a call that can also take a path. */
        if (syscall(SYS_fstat, fd, &file) < 0)
                return -errno;

        void *data = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data == MAP_FAILED)
                return -errno;

        *mapped = (struct mapped){ data, (size_t)file.st_size,
                                   file.st_mtim.tv_sec * US_PER_S + file.st_mtim.tv_nsec / 1000 };
        unlock_section_headers(mapped);
        return 0;
}

void mapped_clear(struct mapped *mapped)
{
        if (mapped->data)
                munmap(mapped->data, mapped->size);
        *mapped = (struct mapped){ 0 };
}

int elf_file_open(struct elf_file *file, int fd)
{
        int r = mapped_open(&file->mapped, fd);
        if (r < 0)
                return r;

        file->elf = elf_from_memory(file->mapped.data, file->mapped.size);
        return file->elf ? 0 : -ENOEXEC;
}

void elf_file_clear(struct elf_file *file)
{
        elf_end(steal(file->elf));
        mapped_clear(&file->mapped);
}

struct cursor vdso_bytes(void)
{
        const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

        return (struct cursor){
                .data = (const uint8_t *)header,
                .size = header ? header->e_shoff + header->e_shnum * header->e_shentsize : 0,
        };
}

Elf *elf_from_memory(const void *data, size_t size)
{
        elf_version(EV_CURRENT);

        CLEANUP(elf_end) Elf *elf = elf_memory((char *)data, size);
        return elf && elf_kind(elf) == ELF_K_ELF ? steal(elf) : NULL;
}

size_t elf_read_build_id(Elf *elf, uint8_t ret[static BUILD_ID_MAX_BYTES])
{
        const void *bytes;
        ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

        memset(ret, 0, BUILD_ID_MAX_BYTES);
        if (size <= 0)
                return 0;
        size = MIN(size, BUILD_ID_MAX_BYTES);
        memcpy(ret, bytes, (size_t)size);
        return (size_t)size;
}

bool elf_was_mapped(Elf *elf, int fd, const struct mapped *mapped, const struct file_claim *claim)
{
        const struct file_identity *identity = &claim->identity;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
        long generation = 0;

        if (identity->build_id_size > 0)
                return elf_read_build_id(elf, build_id) > 0 &&
                       memcmp(build_id, identity->build_id, sizeof(build_id)) == 0;

        /* Without a build id, it must be the inode that was mapped, and not written to since. */
        if (identity->generation != 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
            (uint32_t)generation != (uint32_t)identity->generation)
                return false;
        return mapped->written_us <= claim->since_us ||
               mapped->written_us > claim->now_us + FILE_CLOCK_SLACK_US;
}

const char *elf_section_name(Elf *elf, const GElf_Shdr *header)
{
        size_t names;

        return elf_getshdrstrndx(elf, &names) < 0 ? ""
                                                  : elf_strptr(elf, names, header->sh_name) ?: "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *ret_header)
{
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
                if (gelf_getshdr(section, ret_header) && ret_header->sh_type != SHT_NOBITS &&
                    strcmp(elf_section_name(elf, ret_header), name) == 0)
                        return section;
        return NULL;
}

bool elf_has_lines(Elf *elf)
{
        GElf_Shdr header;

        return elf_find_section(elf, ".debug_line", &header) ||
               elf_find_section(elf, ".zdebug_line", &header);
}

struct cursor elf_section_bytes(Elf_Scn *section)
{
        const Elf_Data *data = elf_rawdata(section, NULL);

        return data && data->d_buf ? (struct cursor){ .data = data->d_buf, .size = data->d_size }
                                   : (struct cursor){ 0 };
}
