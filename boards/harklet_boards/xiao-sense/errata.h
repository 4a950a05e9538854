/* Undocumented registers for the workarounds of the nRF52840's USB errata, from nrfx's nrfx_usbd.c. */
#include "board.h"

#define ERRATA_LOCK REGISTER(0x4006EC00)
#define ERRATA_KEY 0x9375

#define ERRATUM_171 REGISTER(0x4006EC14) /* "USBD might not reach its active state": set during start-up */
#define ERRATUM_171_ON 0xC0
#define ERRATUM_187 REGISTER(0x4006ED14) /* "USB cannot be enabled", and 211: set while USBD is enabled */
#define ERRATUM_187_ON 3
#define ERRATUM_199 REGISTER(0x40027C1C) /* "USBD cannot receive tasks during DMA": set during DMA */
#define ERRATUM_199_ON 0x82
