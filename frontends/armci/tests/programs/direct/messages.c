/* Two-sided messages and collectives. */
#include "suite.h"

static void a_sum_climbs_the_tree(void) {
    int root, parent, left, right, sum = me + 1, part[2], bytes = 0;
    armci_msg_bintree(SCOPE_NODE, &root, &parent, &left, &right);
    CHECK(root == me && parent == -1 && left == -1 && right == -1);
    armci_msg_bintree(SCOPE_ALL, &root, &parent, &left, &right);
    CHECK(root == 0 && (parent == -1) == (me == 0));
    if (left != -1) {
        armci_msg_rcv(7, part, sizeof part, &bytes, left);
        CHECK(bytes == sizeof(int));
        sum += part[0];
    }
    if (right != -1) {
        CHECK(armci_msg_rcvany(7, part, sizeof part, NULL) == right);
        sum += part[0];
    }
    if (me != root) armci_msg_snd(7, &sum, sizeof sum, parent);
    armci_msg_bcast(&sum, sizeof sum, root);
    CHECK(sum == ranks * (ranks + 1) / 2);
}

static void broadcasts(void) {
    static int large[50000];
    int heard[4] = {me, me, me, me}, last = ranks - 1;
    armci_msg_brdcst(heard, sizeof(int), last);
    armci_msg_bcast_scope(SCOPE_MASTERS, heard + 1, sizeof(int), last);
    armci_msg_bcast_scope(SCOPE_NODE, heard + 2, sizeof(int), me);
    armci_msg_clus_brdcst(heard + 3, sizeof(int));
    CHECK(!memcmp(heard, INTS(last, last, me, me), sizeof heard));
    for (int i = 0; i < COUNT(large); i++) large[i] = i + me;
    armci_msg_bcast(large, sizeof large, last);
    armci_msg_igop(large, COUNT(large), "+");
    for (int i = 0; i < COUNT(large); i++) CHECK(large[i] == ranks * (i + last));
}

/* Rank r gives -(r + 2). Over the node, a rank is alone. */
#define REDUCES(T, letters, type)                                                   \
    for (int i = 0; i < COUNT(names); i++) {                                        \
        T all[2] = {-me - 2, -me - 2}, alone = -me - 2, typed[3] = {alone, alone, alone}; \
        armci_msg_##letters##gop(all, 2, names[i]);                                 \
        armci_msg_clus_##letters##gop(&alone, 1, names[i]);                         \
        armci_msg_gop_scope(SCOPE_ALL, typed, 1, names[i], type);                   \
        armci_msg_reduce(typed + 1, 1, names[i], type);                             \
        armci_msg_reduce_scope(SCOPE_NODE, typed + 2, 1, names[i], type);           \
        CHECK(all[0] == results[i] && all[1] == results[i] && alone == (i < 4 ? -me - 2 : me + 2)); \
        CHECK(typed[0] == results[i] && typed[1] == results[i] && typed[2] == alone); \
    }

static void reductions(void) {
    /* Fortran's names have no terminator, so something else may follow them. */
    char *names[] = {"+", "*", "max#?", "min", "absmax", "absmin  "};
    int results[] = {0, 1, -2, -ranks - 1, ranks + 1, 2};
    for (int rank = 0; rank < ranks; rank++) results[0] += -rank - 2, results[1] *= -rank - 2;
    REDUCES(int, i, ARMCI_INT)
    REDUCES(long, l, ARMCI_LONG)
    REDUCES(long long, ll, ARMCI_LONG_LONG)
    REDUCES(float, f, ARMCI_FLOAT)
    REDUCES(double, d, ARMCI_DOUBLE)

    char *logic[] = {"&&", "land", "||", "lor", "&", "band", "|", "bor", "or"};
    int bits = (1 << ranks) - 1, answers[] = {1, 1, 1, 1, 0, 0, bits, bits, bits};
    for (int i = 0; ranks > 1 && i < COUNT(logic); i++) {
        int pair[2] = {1 << me, me == 0};
        armci_msg_igop(pair, 2, logic[i]);
        CHECK(pair[0] == answers[i] && pair[1] == (logic[i][0] != '&' && !strstr(logic[i], "and")));
    }
}

/* Rank r offers `base + r`, where the base is too large for a narrower or inexact comparison. */
#define SELECTS(T, type, base)                                                       \
    do {                                                                             \
        struct { T value; int owner; } mine = {(base) + me, me}, most = mine, least = mine, alone = mine; \
        armci_msg_sel(&most, sizeof most, "max", type, 1);                           \
        armci_msg_sel_scope(SCOPE_ALL, &least, sizeof least, "min", type, me != 0);  \
        armci_msg_sel_scope(SCOPE_NODE, &alone, sizeof alone, "max", type, 1);       \
        CHECK(most.value == (base) + ranks - 1 && most.owner == ranks - 1);          \
        CHECK(least.owner == (ranks > 1) && alone.owner == me);                      \
    } while (0)

static void selections(void) {
    SELECTS(int, ARMCI_INT, -2);
    SELECTS(long, ARMCI_LONG, 1L << 60);
    SELECTS(long long, ARMCI_LONG_LONG, -(1LL << 60));
    SELECTS(float, ARMCI_FLOAT, -9.5f);
    SELECTS(double, ARMCI_DOUBLE, -1e15);
    int tied[2] = {4, me};
    armci_msg_sel(tied, sizeof tied, "max", ARMCI_INT, 1);
    CHECK(tied[1] == 0);
}

void messages(void) {
    double began = armci_timer();
    a_sum_climbs_the_tree();
    broadcasts();
    reductions();
    selections();
    CHECK(armci_timer() > began);
}
