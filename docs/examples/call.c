/* Calls one method, and prints the JSON of its result. */
#include <err.h>
#include <pmud.h>
#include <stdio.h>

int main(void)
{
        struct pmud_connection *connection;
        struct pmud_message *reply;
        struct pmud_error *error;

        if (pmud_connect(&connection, NULL, 5000, &error) < 0 ||
            pmud_call(connection, "session.list", "{\"limit\": 5}", 5000, &reply, &error) < 0)
                errx(1, "%s", pmud_error_message(error));

        puts(pmud_message_json(reply));
        pmud_message_free(reply);
        pmud_connection_free(connection);
        return 0;
}
