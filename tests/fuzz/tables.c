/* A file of vendor tables: its entries, and then its events and metrics on an Intel machine. */
#include <assert.h>

#include "daemon/machine/vendor/libpfm.h"
#include "daemon/metrics/resolved.h"
#include "proto/formula.h"
#include "tests/unit/machine/fake_kernel.h"

static struct fake_kernel *fake;
static struct machine *machine;
static struct metric_library *library;

static void machine_close(void)
{
        metric_library_free(library);
        machine_free(machine);
        fake_kernel_free(fake);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
        fake = fake_kernel_new(&fake_uncore);
        machine = fake_kernel_load(fake);
        libpfm_free(steal(machine->libpfm));
        fake_kernel_write(fake, "/x86/mapfile.csv", ".*,v1,model,core");
        return metric_library_new(&library, definitions_new()) ?: atexit(machine_close);
}

static void try_metric(struct metric_scope *scope, const struct table_metric *metric)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        CLEANUP(formula_clear) struct formula bound = { 0 };
        struct error err = { 0 };
        struct metric_ref ref;

        if (scope_refer(scope, &ref, metric) &&
            metric_resolve(&resolved, scope, &ref, "", false, &err) == 0)
                assert(formula_parse_bound(&bound, resolved.text.data, &err) == 0 ||
                       strstr(err.message, "too deeply"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(free) char *text = strndup((const char *)data, size);
        CLEANUP(metric_scope_clear)
        struct metric_scope scope = metric_scope_for(library, machine, NULL);
        struct error err = { 0 };

        fake_kernel_write(fake, "/x86/model/topic.json", text);
        table_cache_set_directory(machine->tables, fake->root);
        if (resolver_load_tables(&scope.resolver, &err) < 0)
                abort();

        const struct tables *tables = scope.resolver.tables;
        for (size_t i = 0; i < tables->n_events; i++) {
                CLEANUP(event_list_clear) struct event_list list = { 0 };

                event_list_resolve(&list, &scope.resolver, tables->events[i].entry.name, &err);
        }
        for (size_t i = 0; i < tables->n_metrics; i++)
                try_metric(&scope, &tables->metrics[i]);
        return 0;
}
