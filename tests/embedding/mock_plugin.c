/* A plug-in that hands out whichever table a test gives it. */

#include <ulna/plugin.h>

__attribute__((visibility("default"))) const UlnaPlugin* mock_plugin_table;

const UlnaPlugin* ulna_plugin(uint32_t newest_version) {
  (void)newest_version;
  return mock_plugin_table;
}
