"""The templates of the less common functions, which only the longer forms compare with Spark."""

from sql_expressions import forms

MORE_TEMPLATES = {
    "s": forms("""
        soundex({s}); url_encode({s}); mask({s}); to_char({num}, {number_format})
        to_char({m}, {number_format}); parse_url({url}, {url_part})
        parse_url({url}, 'QUERY', 'k'); conv({numeral}, {base}, {base}); conv({l}, {base}, {base})
        overlay({s} PLACING {part} FROM {n}); overlay({s}, {part}, {n}, {n}); url_decode({url})
        mask({s}, NULL, 'é', '0', '*'); bin({l}); sha2({x}, 384); regexp_substr({s}, {regex})
        regexp_replace({s}, {regex}, '<$0>', 2); decode({n}, {n}, {s}, {n}, {s})
        array_join({S}, {part}, {part})
    """),
    "x": forms("""
        overlay({x}, {x}, {n}, {n}); to_binary({code}); try_to_binary({code})
        to_binary({code}, 'base64'); try_to_binary({code}, 'base64')
        aes_encrypt({x}, '0123456789abcdef', 'ECB')
        aes_decrypt(aes_encrypt({x}, '0123456789abcdef'), '0123456789abcdef')
        aes_encrypt({x}, '0123456789abcdef', 'CBC', 'PKCS', '0123456789abcdef')
        try_aes_decrypt(unhex({code}), '0123456789abcdef', 'ECB')
    """),
    "i": forms("""
        bit_count({l}); levenshtein({s}, {s}); levenshtein({s}, {part}, {n})
        regexp_count({s}, {regex}); regexp_instr({s}, {regex}); json_array_length({json})
        aggregate({A}, {n}, (t, v) -> t * 2 + v); aggregate({S}, 0, (t, v) -> t + 1, t -> -t)
    """),
    "b": forms("""
        luhn_check({numeral}); equal_null({num}, {num}); assert_true({b}) IS NULL
    """),
    "num": forms("""
        bround({num}, {digits}); ceil({num}, {digits}); floor({num}, {digits})
        try_add({num}, {num}); try_add({l}, {l}); try_add({m}, {m}); try_subtract({num}, {num})
        try_subtract({l}, {l}); try_subtract({m}, {m}); try_multiply({num}, {num})
        try_multiply({l}, {l}); try_multiply({m}, {m}); shiftleft({l}, {n}); shiftright({l}, {n})
        shiftrightunsigned({l}, {n}); bit_get({l}, {n}); to_number({number_text}, {number_format})
        try_to_number({number_text}, {number_format}); bitmap_bit_position({l})
        bitmap_bucket_number({l}); rint({d}); factorial({n})
        width_bucket({num}, {num}, {num}, {n})
    """),
    "A": forms("""
        array_prepend({A}, {n}); array_insert({A}, {n}, {i}); zip_with({A}, {A}, (v, w) -> v - w)
        sort_array(shuffle({A})); array_sort({A}, (v, w) -> nvl(w, 0) % 3 - nvl(v, 0) % 3)
    """),
    "other": forms("""
        {interval} * {m}; {interval} / {n}; try_divide({interval}, {d}); abs({interval})
        sign({interval}); {interval} div {interval}; extract({field} FROM {interval} * 7)
        make_ym_interval({i}, {n}); make_dt_interval({n}, {i}, {n}, {m})
        try_multiply({interval}, {n}); arrays_zip({A}, {S}); json_object_keys({json})
        map_filter({M}, (k, v) -> v > {n}); transform_keys({M}, (k, v) -> concat(k, v))
        transform_values({M}, (k, v) -> array(v, {n}))
        map_zip_with({M}, {M}, (k, v, w) -> struct(k, v, w))
    """),
    "inexact": forms("""
        acosh({d}); asinh({d}); atanh({d}); cot({d}); csc({d}); sec({d}); expm1({d}); log1p({d})
        hypot({d}, {d})
    """),
}

MORE_TIME_TEMPLATES = {
    "T": forms("""
        make_timestamp(2024, {n}, {n}, {n}, {n}, 1.5); make_timestamp(2024, 11, 3, {n}, 30, 60)
        make_timestamp(2024, 3, 10, {n}, 0, 0, {zone}); dateadd({unit}, {n}, {time})
        try_to_timestamp({loose_time}); try_to_timestamp({written_time})
        {T} - make_interval(0, {n}, 0, {n}, {n}); try_add({L}, {interval})
    """),
    "other": forms("""
        make_timestamp_ntz(2024, {n}, {n}, 2, 3, 4); convert_timezone({zone}, {zone}, {L})
        convert_timezone({zone}, {L}); datediff({unit}, {time}, {time})
        to_json(array({time}), map('timestampFormat', 'yy Q HH XXX', 'dateFormat', 'dd/MM'))
        transform(array({T}), t -> sequence(t, t + INTERVAL 3 DAYS, INTERVAL 11 HOURS))
        transform(array({T}), t -> sequence(t, t - INTERVAL 2 DAYS))
        transform(array({T}), t -> sequence(t, t + INTERVAL 70 DAYS, INTERVAL 1 MONTH))
        transform(array({D}), t -> sequence(t, t - 100, INTERVAL -1 MONTH))
    """),
}

MORE_AGGREGATES = [
    *(
        (form, "n")
        for form in forms("""
            skewness(v); kurtosis(v); try_avg(v); regr_avgx(k, v); regr_avgy(k, v)
            regr_count(k, v); regr_sxx(k, v); regr_sxy(v, k); regr_syy(v, k); regr_intercept(v, k)
            regr_r2(v, k); regr_r2(k, v); regr_r2(k, 1); regr_r2(1, k); regr_slope(v, k)
            regr_slope(k, v); regr_slope(k, 1); regr_slope(1, k); sum(make_dt_interval(v, 1))
            sum(v * INTERVAL 1 MONTH); avg(make_dt_interval(v, 1)); avg(v * INTERVAL 1 MONTH)
            median(make_dt_interval(v, 1)); median(v * INTERVAL 1 MONTH)
        """)
    ),
    *(
        (form, "i")
        for form in forms("""
            mode(k * 0); percentile(v, array(0.1, 1)); try_sum(v)
            percentile_disc(0.3) WITHIN GROUP (ORDER BY v)
        """)
    ),
]
MORE_QUERIES = [
    ("SELECT k, stack(2, v, k, 'a') FROM rows", "s"),
    ("SELECT k, json_tuple(v, 'a', 'b') FROM rows", "json"),
    ("SELECT v, grouping_id(), count(*) FROM rows GROUP BY CUBE (v, k % 2)", "s"),
]
