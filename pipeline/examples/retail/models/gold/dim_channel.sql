/* tarn
description: The ways to buy.
key: channel_key
*/
select *
from (values (1, 'web', true), (2, 'mobile', true), (3, 'store', false), (4, 'partner', false))
    channels (channel_key, channel, is_online)
